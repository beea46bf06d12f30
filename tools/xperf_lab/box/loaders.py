# SPDX-License-Identifier: GPL-2.0
"""Bootloaders: how each is made to boot a kernel exactly once.

The box's own entries and its default are never edited.  Our entry is added
beside them for one boot, and taken away again.
"""

import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from xperf_lab import cmdline
from xperf_lab.box.shell import write_file
from xperf_lab.box.survey import InstalledKernel, Survey


class Loader(ABC):
    """One kind of bootloader, on the box that facts describe."""

    def __init__(self, facts: Survey) -> None:
        self.facts = facts
        self.path = facts.shell.path

    @abstractmethod
    def describe(self) -> str:
        """Name the bootloader."""

    @abstractmethod
    def obstacles(self) -> Iterator[str]:
        """Yield each reason why a one-shot boot would not work, with its remedy."""

    @abstractmethod
    def arm(self, kernel: InstalledKernel, options: Sequence[str]) -> str:
        """Return shell text after which the next boot, and no other, is of kernel."""

    @abstractmethod
    def disarm(self) -> str:
        """Return shell text that takes back arm, however far it got."""

    def _inside_boot(self, kernel: InstalledKernel) -> str:
        return kernel.folder.removeprefix(self.facts["boot"])


class Grub(Loader):
    """GRUB 2.

    grub-reboot is not used: where GRUB fails to clear next_entry, it boots that
    entry for ever.  Here the entry exists only once GRUB has read back, from
    the disk, that its one shot is spent.
    """

    _HOOK = 'if [ -f "${prefix}/xperf.cfg" ]; then source "${prefix}/xperf.cfg"; fi # xperf-lab'
    _SCRIPT = """\
# Written by xperf-lab for one boot.  Safe to delete.
load_env xperf_once
if [ "${{xperf_once}}" = armed ]; then
  set xperf_once=spent
  save_env xperf_once
  set xperf_once=unknown
  load_env xperf_once
  if [ "${{xperf_once}}" = spent ]; then
    menuentry {title} --unrestricted --id xperf-once {{
      if search --no-floppy --fs-uuid --set=root {uuid}; then
        if linux {image} {options}; then
          if {initrd}; then boot; fi
        fi
      fi
      # The kernel did not load.  Do not wait in the menu.
      sleep 5
      reboot
    }}
    set default=xperf-once
  fi
fi
"""

    def _file(self, name: str) -> str:
        return self.path(f"/boot/{self.facts['loader_tool']}/{name}")

    def _edit_environment(self, edit: str) -> str:
        return f"{self.facts['loader_tool']}-editenv {self._file('grubenv')} {edit}"

    def describe(self) -> str:
        return f"GRUB, in /boot/{self.facts['loader_tool']}"

    def obstacles(self) -> Iterator[str]:
        facts = self.facts
        if not facts["env_fs"]:
            yield f"GRUB has no environment block; run `{self._edit_environment('create')}`"
        elif facts["env_layer"] or facts["env_fs"] in ("btrfs", "zfs"):
            yield (
                f"GRUB cannot write to {facts['env_layer'] or facts['env_fs']}, so it cannot "
                "count a boot; /boot needs a plain partition"
            )
        if not facts["boot_uuid"]:
            yield "GRUB cannot identify the file system of /boot"
        if not facts["reads_custom"]:
            yield "grub.cfg does not read custom.cfg; regenerate it with /etc/grub.d/41_custom"
        if facts["pending"]:
            yield f"grub-reboot has asked for {facts['pending']!r}; let that boot happen first"

    def arm(self, kernel: InstalledKernel, options: Sequence[str]) -> str:
        folder = self.facts["boot_as_seen"].rstrip("/") + self._inside_boot(kernel)
        # GRUB puts a backslash before these two on the way to /proc/cmdline.
        words = (re.sub(r"\\([\\'])", r"\1", word) for word in options)
        script = self._SCRIPT.format(
            title=shlex.quote(f"{kernel.release}, once"),
            uuid=shlex.quote(self.facts["boot_uuid"]),
            image=shlex.quote(f"{folder}/vmlinuz"),
            options=shlex.join(words),
            initrd=shlex.join(["initrd", f"{folder}/initrd"]) if kernel.initramfs else "true",
        )
        custom = self._file("custom.cfg")
        return f"""\
{write_file(self._file("xperf.cfg"), script)}
if ! grep -qs '# xperf-lab$' {custom}; then
  : >{custom}.new
  if [ -f {custom} ]; then
    cp -p {custom} {custom}.before-xperf
    chmod --reference={custom} {custom}.new
    awk 1 {custom} >{custom}.new
  fi
  echo {shlex.quote(self._HOOK)} >>{custom}.new
  mv {custom}.new {custom}
fi
{self._edit_environment("set xperf_once=armed")}"""

    def disarm(self) -> str:
        custom, ours = self._file("custom.cfg"), self._file("xperf.cfg")
        # The saved copy goes back only if nobody has edited the file meanwhile.
        return f"""\
if grep -qs ^xperf_once= {self._file("grubenv")}; then
  {self._edit_environment("unset xperf_once")}
fi
rm -f {ours} {ours}.new {custom}.new
if grep -qs '# xperf-lab$' {custom}; then
  rest=$(sed '/# xperf-lab$/d' {custom})
  if [ -f {custom}.before-xperf ] && [ "$rest" = "$(cat {custom}.before-xperf)" ]; then
    mv {custom}.before-xperf {custom}
  elif [ -z "$rest" ]; then
    rm {custom}
  else
    sed -i '/# xperf-lab$/d' {custom}
  fi
fi
rm -f {custom}.before-xperf"""


class SystemdBoot(Loader):
    """systemd-boot, which deletes its LoaderEntryOneShot variable as it reads it."""

    # With no default configured, the order of the entries picks one.  This name
    # and the lack of a sort-key put ours at the end that is never picked.
    _ENTRY = "A-xperf-once.conf"
    # The loader folds an entry's name, and until version 251 not the one that it is asked for.
    _ID = _ENTRY.lower()
    _ONE_SHOT = "/sys/firmware/efi/efivars/LoaderEntryOneShot-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"

    @property
    def _entry(self) -> str:
        return self.path(f"{self.facts['boot']}/loader/entries/{self._ENTRY}")

    def describe(self) -> str:
        return f"{self.facts['loader_info']}, in {self.facts['boot']}"

    def obstacles(self) -> Iterator[str]:
        if not self.facts["efivars_writable"]:
            yield "EFI variables cannot be written; mount efivarfs read-write"
        if self.facts["pending"].lower() not in ("", self._ID):
            yield f"the next boot is already set to {self.facts['pending']!r}; let it happen first"

    def arm(self, kernel: InstalledKernel, options: Sequence[str]) -> str:
        folder = self._inside_boot(kernel)
        entry = f"title {kernel.release}, once\nlinux {folder}/vmlinuz\n"
        entry += f"initrd {folder}/initrd\n" if kernel.initramfs else ""
        entry += f"options {cmdline.join(options)}\n"
        return "\n".join([
            self.disarm(),
            f"mkdir -p {self.path(self.facts['boot'] + '/loader/entries')}",
            write_file(self._entry, entry),
            "entries=$(bootctl --no-pager list)",
            "if printf %s \"$entries\" | grep -q ', once.*(default)'; then",
            "  echo 'the entry would become the default: name one with `bootctl set-default`' >&2",
            "  exit 1",
            "fi",
            f"bootctl set-oneshot {self._ID}",
        ])  # fmt: skip

    def disarm(self) -> str:
        variable = self.path(self._ONE_SHOT)
        return (
            f"if [ -e {variable} ] && tr -d '\\000' <{variable} | grep -aiq {self._ID}; then\n"
            "  bootctl set-oneshot ''\n"
            "fi\n"
            f"rm -f {self._entry} {self._entry}.new"
        )


LOADERS: dict[str, type[Loader]] = {"grub": Grub, "systemd-boot": SystemdBoot}


def find(facts: Survey) -> Loader | None:
    """Return the bootloader that started the box, if it is one that we can drive."""
    kind = LOADERS.get(facts["loader"])
    return kind(facts) if kind else None
