# SPDX-License-Identifier: GPL-2.0
"""From the bytes of a kernel file to an image that boots and a vmlinux with symbols."""

import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from xperf_lab.kernel import config
from xperf_lab.kernel.images import arm64, elf_file, formats, kallsyms
from xperf_lab.kernel.images.model import SIZE_LIMIT, BadImage, ForeignImage, Segment, Symbol

# This is the first line of dmesg.  From 6.1 an unfinished copy, with no build number, is there too.
_BANNER = re.compile(rb"Linux version (\d[!-~]*) \([ -~]*?\) \(([ -~]+)\) #(\S*)[ -~]*")
# CONFIG_IKCONFIG puts this before the gzipped configuration.
_BUILT_IN_CONFIG = b"IKCFG_ST\x1f\x8b"
_GZIP = 16 + zlib.MAX_WBITS


@dataclass(frozen=True)
class Unpacked:
    """A kernel.  config is empty unless the kernel itself holds one."""

    arch: str
    image: bytes
    vmlinux: bytes
    banner: str
    release: str
    compiler: str
    config: str


def read(data: bytes, bzimages: Sequence[bytes] = ()) -> Unpacked:
    """Read a kernel file.  An x86 vmlinux is booted through the bzImage that has its code."""
    data = formats.unwrap(data)
    kind = formats.kind_of(data)
    if kind == formats.ARM64_IMAGE:
        segment, symbols = arm64.read(data)
        return _described("arm64", data, _vmlinux("arm64", [segment], symbols), [segment])

    elf = elf_file.read(formats.elf_in_bzimage(data) if kind == formats.BZIMAGE else data)
    if kind == formats.BZIMAGE:
        image = data
    elif elf.arch == "arm64":
        image = _flattened(elf.segments)
    else:
        image = _boots_x86(data, elf, bzimages)
    if kind == formats.ELF and elf.has_symbols:
        return _described(elf.arch, image, data, elf.segments)
    if elf.arch == "arm64":
        return read(image)
    symbols = next(filter(None, map(kallsyms.read, elf.segments)), [])
    if symbols and not any(symbol.name == "_end" for symbol in symbols):
        symbols.append(Symbol(elf.end, "B", "_end"))
    return _described(elf.arch, image, _vmlinux(elf.arch, elf.segments, symbols), elf.segments)


def _vmlinux(arch: str, segments: Sequence[Segment], symbols: list[Symbol]) -> bytes:
    names = {symbol.name for symbol in symbols}
    if not {"_stext", "_etext"} <= names:
        _banner(segments)
        raise ForeignImage(
            "has no symbols that xperf-lab can read, as if built without CONFIG_KALLSYMS; "
            "give its vmlinux"
        )
    if "_text" not in names:
        symbols = [Symbol(segments[0].address, "T", "_text"), *symbols]
    return elf_file.write(arch, segments, symbols)


def _flattened(segments: Sequence[Segment]) -> bytes:
    """Return the Image of an arm64 vmlinux, which is its memory from the first byte on."""
    image, start = bytearray(), min(segments).address
    for address, data in sorted(segments):
        if not len(image) <= address - start < SIZE_LIMIT:
            raise BadImage("is damaged: its segments do not make an Image")
        image += bytes(address - start - len(image)) + data
    if formats.kind_of(bytes(image[:0x40])) != formats.ARM64_IMAGE:
        raise BadImage("is damaged: it does not begin with the header of an Image")
    return bytes(image)


def _boots_x86(vmlinux: bytes, elf: elf_file.Loaded, bzimages: Sequence[bytes]) -> bytes:
    for bzimage in bzimages:
        with suppress(BadImage):
            if elf_file.read(formats.elf_in_bzimage(bzimage)).segments == elf.segments:
                return bzimage
    if not elf.has_pvh_entry:
        raise ForeignImage(
            "cannot boot here: QEMU starts an x86 vmlinux only if it has CONFIG_PVH; "
            "give its bzImage or vmlinuz, or put that beside it"
        )
    return vmlinux


def _described(arch: str, image: bytes, vmlinux: bytes, segments: Sequence[Segment]) -> Unpacked:
    banner = _banner(segments)
    text, release, tools = (banner[group].decode() for group in range(3))
    # A build here has a semicolon between the compiler and the linker.
    compiler = re.sub(r", (?=GNU ld|GNU gold|[\w ]*LLD)", "; ", tools)
    return Unpacked(arch, image, vmlinux, text, release, compiler, _built_in_config(segments))


def _banner(segments: Sequence[Segment]) -> re.Match[bytes]:
    found = [banner for segment in segments for banner in _BANNER.finditer(segment.data)]
    if not found:
        raise BadImage("is damaged or cut short, or is no Linux kernel: it names no release")
    return max(found, key=lambda banner: bool(banner[3]))


def _built_in_config(segments: Sequence[Segment]) -> str:
    for _, data in segments:
        if (at := data.find(_BUILT_IN_CONFIG)) >= 0:
            packed = data[at + len(b"IKCFG_ST") :]
            with suppress(zlib.error):
                text = zlib.decompressobj(_GZIP).decompress(packed, config.CONFIG_LIMIT)
                return text.decode(errors="replace")
    return ""
