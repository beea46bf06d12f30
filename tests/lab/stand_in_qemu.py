# SPDX-License-Identifier: GPL-2.0
"""Stands in for QEMU on a host with KVM.  Files in the folder $STAND_IN steer it.

Its guest prints the file "result" for each command, and the file "boots" gets a line for each boot.
"""

import base64
import json
import os
import string
import sys
import threading
import time
import zlib
from pathlib import Path

DIGITS = f"{string.ascii_uppercase}{string.ascii_lowercase}{string.digits}+/".encode()


def frame(plain):
    """Encode a frame as the guest's init does."""
    coded = base64.b64encode(plain + zlib.adler32(plain).to_bytes(4)).rstrip(b"=")
    return bytes(0x80 | DIGITS.index(digit) for digit in coded) + b"\xff"


def vcpu(index, pinned, named):
    if named:
        Path("/proc/thread-self/comm").write_text(f"CPU {index}/KVM")
    deadline = time.monotonic() + 20
    while len(os.sched_getaffinity(0)) > 1 and time.monotonic() < deadline:
        time.sleep(0.01)
    pinned[index] = sorted(os.sched_getaffinity(0))
    if named:
        time.sleep(1)


def main(folder, words):
    if "--version" in words:
        print(f"QEMU emulator version {(folder / 'version').read_text()}")
        return 0
    accel, model, cpus = (words[words.index(flag) + 1] for flag in ("-accel", "-cpu", "-smp"))
    pinned = {}
    if accel == "kvm":
        named = "debug-threads=on" in str(words)
        count = int(cpus.partition(",")[0])
        threads = [threading.Thread(target=vcpu, args=(n, pinned, named)) for n in range(count)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    with (folder / "boots").open("a") as log:
        print(json.dumps([accel, model, [pinned[n] for n in sorted(pinned)]]), file=log)
    if (folder / f"{accel}-fails").exists():
        sys.exit((folder / f"{accel}-fails").read_text())
    printed = frame(b"o" + (folder / "result").read_bytes()) + frame(b"s\0") + frame(b"d")
    sys.stdout.buffer.write(printed)
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(os.environ["STAND_IN"]), sys.argv[1:]))
