# SPDX-License-Identifier: GPL-2.0
"""Each option that is also a study key.  A key is named like the field that it sets."""

import argparse
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from xperf_lab.box import BoxSpec
from xperf_lab.campaign.runner import MOST_BOOTS
from xperf_lab.kernel import ARCHES, DEFAULT_LINE, harden
from xperf_lab.options import kinds
from xperf_lab.options.kinds import FILE, FLAG, NAME, OFF, SECONDS, TEXT, Kind, choice, count
from xperf_lab.options.toml_file import Section
from xperf_lab.vm.emulators import EMULATORS
from xperf_lab.vm.spec import DEFAULT_TIMEOUT, MOST_CPUS

# These are the values that the user gave, by key.
Values = dict[str, Any]


@dataclass(frozen=True)
class Option:
    """One option.  Its flag is the key with hyphens, unless flags has others."""

    key: str
    kind: Kind
    metavar: str | None
    help: str
    flags: tuple[str, ...] = ()
    # In a study, a variant's values are added to the baseline's and do not replace them.
    adds: bool = False

    @property
    def flag(self) -> str:
        """Its long name on the command line."""
        return self.flags[-1] if self.flags else f"--{self.key.replace('_', '-')}"

    def add_to(self, parser: argparse._ActionsContainer, **more: Any) -> None:
        """Add it to a command."""
        kind = self.kind
        if kind.parse is None:
            more |= {"action": "store_const", "const": kind.flag_value}
        else:
            more |= {"type": kind.parse, "metavar": self.metavar, "choices": kind.choices}
            more |= {"action": "extend" if kind.many else "store"}
        parser.add_argument(*(self.flags or [self.flag]), dest=self.key, help=self.help, **more)


_MODELS = ", ".join(arch.cpu_model for arch in ARCHES.values())

# fmt: off
BUILD = (
    Option("kernel", kinds.SOURCE, "LINE|DIR|TARBALL",
           "a line or release to fetch, or your own source, which is only read "
           f"(default: {DEFAULT_LINE}; bisect has none)"),
    Option("arch", kinds.ARCH, None, "the architecture (default: this machine's)"),
    Option("config", FILE, "FILE",
           "start from this .config, plain, gzip or xz, not from the small VM configuration"),
    Option("slim", FLAG, None,
           "leave out of --config the drivers and file systems that the guest cannot use"),
    Option("entry_work", FLAG, None,
           "add seccomp, audit and tracepoints to --config even where nothing needs them, "
           "for a baseline on the same kernel"),
    Option("fragments", kinds.FRAGMENTS, "FILE",
           "merge this config fragment and check that it took effect; repeatable",
           ("--fragment",), adds=True),
    Option("patches", kinds.FILES, "FILE", "apply this patch on top of the series; repeatable",
           ("--patch",), adds=True),
    Option("harden", kinds.TRANSFORMS, "NAME,...",
           f"compile with transforms of kR^X, to price them: {', '.join(harden.NAMES)}"),
    Option("harden_seed", count(harden.LARGEST_SEED, least=0), "N",
           "the seed of their random choices (default: 0)"),
    Option("series", FILE, "DIR", "your own port: patches and a quilt series file"),
    Option("stamps", OFF, None, "leave the series out, and measure totals only", ("--no-stamps",)),
    Option("cflags", kinds.TEXTS, "FLAGS", "more compiler flags, as in --cflags=-O1", adds=True),
    Option("cc", TEXT, "COMPILER",
           "compile with this, not gcc; clang means LLVM=1 where LLVM's binutils are installed"),
)
IMAGE = Option("image", FILE, "FILE",
               "build nothing, and count in this vmlinuz, Image, vmlinux, .deb or .rpm")
KERNEL = (*BUILD, IMAGE)
# These apply to every kind of machine.
BOOT = (
    Option("append", kinds.TEXTS, "TEXT", "add this to the kernel command line; repeatable"),
    Option("timeout", SECONDS, "SECONDS",
           f"give up on a guest after this long (default: {DEFAULT_TIMEOUT:g}), "
           f"or on xperf on a box (default: {BoxSpec.timeout})"),
)
EMULATOR = (
    Option("cpu_model", NAME, "MODEL", f"the CPU (default: {_MODELS}; host with KVM)"),
    Option("cpus", count(MOST_CPUS), "N",
           f"give the guest so many CPUs, up to {MOST_CPUS}; xperf measures on the last"),
    Option("accel", choice(("auto", "kvm", "exact")), None,
           "exact is emulation with a counter that advances once per instruction; "
           "auto, the default, is KVM where that works and exact elsewhere"),
    Option("emulator", choice(EMULATORS), None,
           "the default is qemu; bochs has PCID and IBRS, and its own names for --cpu-model"),
)
# Each of these names a box.
WHERE = (
    Option("host", NAME, "SSH-DESTINATION", "on this lab box"),
    Option("place", NAME, "NAME", "on this labgrid place, once it is free"),
    Option("place_tags", kinds.NAMES, "KEY=VALUE",
           "on a labgrid place with this tag; a study spreads over all"),
)
BOX = (
    Option("ssh_config", FILE, "FILE", "use this in place of ~/.ssh/config"),
    Option("release", NAME, "RELEASE", "build nothing, and boot this kernel of `box install`"),
    Option("isolate", count(8191, least=0), "CPU",
           "keep a box's other work off this CPU, and measure on it"),
    Option("tune", OFF, None, "leave a box's frequency governor and turbo alone", ("--no-tune",)),
    Option("xperf", FILE, "FILE", "a static xperf for a box (default: build one)"),
    Option("lease", count(10**6), "SECONDS",
           f"a box reboots itself after this long without word (default: {BoxSpec.lease})"),
    Option("reboot_timeout", count(10**6), "SECONDS",
           f"wait this long for a box to return (default: {BoxSpec.reboot_timeout})"),
    Option("reset_command", TEXT, "COMMAND",
           "run this here if a box does not return; $XPERF_HOST names the box"),
)
# These are xperf's own options.
XPERF = (
    Option("probes", kinds.PROBES, "P,...",
           "what to measure: all, or see `xperf --help` (default: faults and syscalls)",
           ("-p", "--probe")),
    Option("with", kinds.CONDITIONS, "CONDITION,...",
           "measure with entry or exit work in force: seccomp, seccomp=FILE, audit, ptrace, rseq, "
           "signal-pending or tracepoints", adds=True),
    Option("cpu", kinds.NAME_OR_NUMBER, "LIST", "CPUs to measure in turn, such as 1 or all",
           ("-c", "--cpu")),
    Option("samples", count(10**10), "N", "samples of each probe", ("-n", "--samples")),
    Option("time", SECONDS, "SECONDS", "time for each probe, by the machine's own clock",
           ("-t", "--time")),
    Option("split", FLAG, None, "exit 3 unless the kernel gives stamps"),
    Option("no_split", FLAG, None, "leave the stamps unused, for the plain round trip"),
    Option("detail", FLAG, None, "split entry and exit further"),
    Option("working_set", kinds.NAME_OR_NUMBER, "SIZE",
           "also time the refill of so much memory, such as 256K"),
    Option("counter", NAME, "NAME", "auto, timer, or cycles for the PMU of arm64"),
)
# fmt: on
BOOTS = Option("boots", count(MOST_BOOTS), "N", "boot each variant so many times")

OPTIONS = {one.key: one for one in (*KERNEL, *BOOT, *EMULATOR, *WHERE, *BOX, *XPERF, BOOTS)}


def keys(*groups: Iterable[Option]) -> list[str]:
    """Return the keys of some groups."""
    return [option.key for group in groups for option in group]


def from_command_line(args: argparse.Namespace) -> Values:
    """Return the options that a command was given."""
    given = {key: value for key, value in vars(args).items() if key in OPTIONS}
    return {
        key: tuple(value) if OPTIONS[key].kind.many else value
        for key, value in given.items()
        if value is not None
    }


def from_study(section: Section) -> Values:
    """Return the options among the keys of one section."""
    read = {key: OPTIONS[key].kind.read(section, key) for key in section.data if key in OPTIONS}
    return {key: value for key, value in read.items() if value is not None}
