# SPDX-License-Identifier: GPL-2.0
"""Checking a release's OpenPGP signature against pinned fingerprints."""

from collections.abc import Collection, Iterable
from pathlib import Path
from subprocess import DEVNULL, PIPE

from xperf_lab import process
from xperf_lab.errors import FailedError

# The primary keys of those who sign releases, as https://www.kernel.org/signature.html lists
# them.  The key that signs sha256sums.asc is a robot's, and vouches only for a mirror's copy.
RELEASE_SIGNERS = (
    "ABAF11C65A2970B130ABE3C479BE3E4300411886",  # Linus Torvalds
    "647F28654894E3BD457199BE38DBBDC86092693E",  # Greg Kroah-Hartman
    "E27E5D8A3403A2EF66873BBCDEA66FF797772CDC",  # Sasha Levin
    "AC2B29BD34A6AFDDB3F68F35E7BFC8EC95861109",  # Ben Hutchings
)

# gpg's status words.  A key that has expired since still vouches for what it signed.
_FAULTS = {
    "BADSIG": "is not what was signed",
    "REVKEYSIG": "is signed by a key that was revoked",
    "EXPSIG": "has a signature that has expired",
    "NO_PUBKEY": "is not signed by any of the release keys that could be had",
}


class Keyring:
    """Public keys in a folder of their own, so that the user's keys and settings play no part."""

    def __init__(self, folder: Path, signers: Collection[str]) -> None:
        folder.mkdir(mode=0o700)
        self._signers = signers
        self._gpg = [process.require("gpg", needed_by="a download from kernel.org")]
        self._gpg += ["--homedir", str(folder), "--batch", "--no-autostart", "--status-fd=1"]

    def add(self, keys: Iterable[Path]) -> None:
        """Take in keys.  Where they come from does not matter, since only the signers count."""
        self._status("--import", *keys)

    def verify(self, file: Path, signature: Path) -> None:
        """Refuse a file unless one of the signers has made its detached signature."""
        status = self._status("--verify", signature, file)
        faults = [_FAULTS[words[0]] for words in status if words[0] in _FAULTS]
        # The last word names the primary key, also when one of its subkeys has signed.
        signed_by = {words[-1] for words in status if words[0] == "VALIDSIG"}
        if not signed_by:
            faults.append("has no signature that gpg can check")
        elif signed_by.isdisjoint(self._signers):
            faults.append(f"is signed by {min(signed_by)}, which is no release key of Linux")
        if faults:
            raise FailedError(f"{file.name} {faults[0]}; it was thrown away")

    def _status(self, *arguments: str | Path) -> list[list[str]]:
        command = [*self._gpg, *arguments]
        with process.spawn(command, stdout=PIPE, stderr=DEVNULL, errors="replace") as gpg:
            lines = gpg.communicate()[0].split("\n")
        return [line.split()[1:] for line in lines if line.startswith("[GNUPG:] ")]
