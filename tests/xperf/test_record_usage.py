# SPDX-License-Identifier: GPL-2.0
"""xperf record refuses a bad request before it asks the kernel for anything."""

import threading

import pytest


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([], "needs a program, or --pid"),
        (["--pid", "1", "--", "true"], "not both"),
        (["--pid", "1", "--with", "seccomp"], "does not go with --pid"),
        (["--time", "1", "--", "true"], "--time goes with --pid"),
        (["--pid", "1", "--time", "0"], "--time"),
        (["--pid", "0"], "--pid"),
        (["--pid", "-1"], "--pid"),
        (["--pid", "12 34"], "--pid"),
        (["--pid", "2147483647"], "there is no process"),
        (["--with", "secomp", "--", "true"], "seccomp"),
        (["--no-split", "--", "true"], "--clock exact"),
    ],
)
def test_a_bad_request_is_named(xperf, words, said):
    assert said in xperf("record", *words, status=2).stderr


def test_a_thread_is_not_taken_for_its_process(xperf):
    done = threading.Event()
    thread = threading.Thread(target=done.wait)
    thread.start()
    try:
        assert "is a thread" in xperf("record", "--pid", thread.native_id, status=2).stderr
    finally:
        done.set()
