# SPDX-License-Identifier: GPL-2.0
"""Errors that end a command with a message and a documented exit status."""


class LabError(Exception):
    """An expected failure.  The message names the cause and, if there is one, the remedy."""

    status = 4


class UsageError(LabError):
    """Bad usage or bad input."""

    status = 2


class UnsupportedError(LabError):
    """This machine or kernel cannot do what was asked."""

    status = 3


class FailedError(LabError):
    """A build, boot or measurement failed."""

    status = 4
