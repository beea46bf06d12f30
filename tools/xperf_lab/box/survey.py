# SPDX-License-Identifier: GPL-2.0
"""What a box is like, found out without changing it."""

import json
import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.resources import files

from xperf_lab import cmdline, results
from xperf_lab.box import boot_options
from xperf_lab.box.shell import Shell
from xperf_lab.errors import UsageError
from xperf_lab.results.shapes import read_as

# This folder holds all that xperf-lab remembers on a box.
STATE = "/var/lib/xperf-lab"

_RECORD_FORMAT = "xperf-box-kernel"
_RECORD_VERSION = 1


@dataclass(frozen=True)
class InstalledKernel:
    """A kernel that `box install` put on the box."""

    release: str
    folder: str
    stamps: bool
    initramfs: bool
    image_sha256: str
    # A series without FRED's hooks has no stamps under FRED.
    takes_fred: bool = False

    def dumps(self) -> str:
        """Return the one line that the box keeps."""
        envelope = {"format": _RECORD_FORMAT, "version": _RECORD_VERSION}
        return json.dumps(envelope | asdict(self)) + "\n"

    @classmethod
    def loads(cls, text: str, origin: str) -> "InstalledKernel":
        """Read a record. Its paths reach `rm -rf`, so they must be of our own making."""
        stored = results.document.decode(text, origin)
        results.check_envelope(stored, origin, _RECORD_FORMAT, _RECORD_VERSION)
        record = read_as(cls, stored, f"{origin}: ")
        release = record.release
        ours = "-xperf" in release and record.folder.endswith(f"/xperf/{release}")
        if not ours or "/" in release:
            raise UsageError(f"{origin}: it does not describe a kernel of xperf-lab's: {text}")
        return record


class Survey:
    """The answers of survey.sh, which names the keys."""

    def __init__(self, shell: Shell, text: str) -> None:
        self.shell = shell
        self._values: dict[str, list[str]] = defaultdict(list)
        for line in text.splitlines():
            key, _, value = line.partition(" ")
            if value:
                self._values[key].append(value)
        origin = f"{shell.name}: a record in {STATE}"
        records = (InstalledKernel.loads(line, origin) for line in self.all("record"))
        self.installed = {record.release: record for record in records}

    def __getitem__(self, key: str) -> str:
        """Return the first value of key, or "" if the box gave none."""
        return next(iter(self.all(key)), "")

    def all(self, key: str) -> list[str]:
        """Return every value of key."""
        return self._values.get(key, [])

    def number(self, key: str) -> int | None:
        """Return the value of key as a number, if it is one."""
        return int(self[key]) if self[key].isdecimal() else None

    @property
    def arch(self) -> str:
        """The architecture, by the name that --arch uses."""
        return {"aarch64": "arm64"}.get(self["arch"], self["arch"])

    @property
    def token(self) -> str | None:
        """The token of the one-shot boot that is running. None in a usual boot."""
        return cmdline.value(cmdline.split(self["cmdline"]), boot_options.TOKEN)

    @property
    def usual_cmdline(self) -> str:
        """The options of the usual kernel, whichever is running."""
        return self["usual_cmdline" if self.token else "cmdline"]


def survey(shell: Shell) -> Survey:
    """Ask the box about itself."""
    script = files(__package__).joinpath("survey.sh").read_text()
    text = shell.run(f"root={shlex.quote(shell.root)}\n{script}", "survey the box", timeout=300)
    return Survey(shell, text)


def read_config(shell: Shell) -> str:
    """Return the config of the kernel that the box is running."""
    script = f"""\
release=$(cat {shell.path("/proc/sys/kernel/osrelease")})
for file in {shell.path("/proc/config.gz")} {shell.path("/boot/config-")}"$release" \\
    {shell.path("/lib/modules/")}"$release/config"; do
  [ ! -r "$file" ] || exec gzip -cdf "$file"
done
echo "neither /proc/config.gz nor /boot/config-$release can be read; use --config" >&2
exit 1"""
    return shell.run(script, "read the kernel's config", privileged=False)


def read_modules(shell: Shell) -> str:
    """Return the box's /proc/modules."""
    return shell.run(f"cat {shell.path('/proc/modules')}", "list the modules", privileged=False)


def read_checksums(shell: Shell, names: Sequence[str]) -> dict[str, str]:
    """Return the checksum of each name that is a file on the box, or a program on its PATH."""
    script = f"""\
for name in {shlex.join(names)}; do
  path=$name
  [ -f "$path" ] || path=$(command -v "$name") || continue
  [ ! -f "$path" ] || printf '%s %s\\n' "$(sha256sum <"$path" | cut -c -16)" "$name"
done"""
    lines = shell.run(script, "look at the workloads' files").splitlines() if names else []
    return {line[17:]: line[:16] for line in lines}
