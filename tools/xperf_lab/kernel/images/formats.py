# SPDX-License-Identifier: GPL-2.0
"""Telling the kinds of kernel file apart, and taking off what is wrapped around a kernel.

The headers are those of the kernel's Documentation/arch/x86/boot.rst and arm64/booting.rst.
"""

import struct
from pathlib import Path

from xperf_lab import files
from xperf_lab.kernel.images import compression, packages
from xperf_lab.kernel.images.model import BadImage, ForeignImage

BZIMAGE, ARM64_IMAGE, ELF = "bzImage", "Image", "ELF"
_ZBOOT, _EFI_PROGRAM, _UIMAGE = "zboot", "EFI", "uImage"
_RISCV, _ARM = "RISC-V", "32-bit Arm"

# Each kind has these bytes at this offset.  A kernel is often an EFI program too, so that is last.
_MAGIC = {
    ELF: (0, b"\x7fELF"),
    _UIMAGE: (0, b"\x27\x05\x19\x56"),
    _ZBOOT: (0, b"MZ\0\0zimg"),
    ARM64_IMAGE: (0x38, b"ARM\x64"),
    _RISCV: (0x38, b"RSC\x05"),
    _ARM: (0x24, b"\x18\x28\x6f\x01"),
    BZIMAGE: (0x202, b"HdrS"),
    _EFI_PROGRAM: (0, b"MZ"),
}
_HEAD = 0x1000
# The longest block of any compression is lz4's, and its program unpacks none of a part.
_PACKED_HEAD = 9 * files.MIB
_MOST_WRAPPERS = 4
_UIMAGE_HEADER = 64
_SECTOR = 512


def kind_of(data: bytes) -> str | None:
    """Return the kind of kernel file that begins with these bytes."""
    return next((kind for kind, (at, magic) in _MAGIC.items() if data.startswith(magic, at)), None)


def is_image(path: Path) -> bool:
    """Say whether a path is a compiled kernel or a package, and not a tree or a tarball."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as stream:
            head = stream.read(_PACKED_HEAD)
    except OSError:
        return False
    if compression.method_of(head):
        head = compression.peek(head, _HEAD)
    return packages.is_package(head) or kind_of(head) is not None


def is_elf(path: Path) -> bool:
    """Say whether a file is an ELF file, which only QEMU boots."""
    with path.open("rb") as stream:
        return kind_of(stream.read(_HEAD)) == ELF


def unwrap(data: bytes) -> bytes:
    """Return the bzImage, the arm64 Image or the ELF file that some data is, or holds."""
    for _ in range(_MOST_WRAPPERS + 1):
        kind = kind_of(data)
        if kind in (_RISCV, _ARM):
            raise ForeignImage(f"is a kernel for {kind}; xperf-lab boots x86_64 and arm64")
        if kind == ARM64_IMAGE:
            _check_whole(data)
        if kind in (BZIMAGE, ARM64_IMAGE, ELF):
            return data
        if kind == _ZBOOT:
            data = compression.unpack(_part(data, *fields("<II", data, 8)))
        elif kind == _UIMAGE:
            data = _part(data, _UIMAGE_HEADER, *fields(">I", data, 12))
        elif kind == _EFI_PROGRAM:
            # A unified kernel image has the kernel in a section of its own.
            data = _part(data, *_efi_sections(data).get(b".linux", (0, 0)))
        elif compression.method_of(data) and _may_hold_a_kernel(data):
            data = compression.unpack(data)
        else:
            break
    raise BadImage(
        "is no compiled kernel: give a vmlinuz, an Image, a vmlinux, or a .deb or an .rpm with one"
    )


def elf_in_bzimage(data: bytes) -> bytes:
    """Return the stripped vmlinux that a bzImage would unpack as it boots."""
    (setup_sectors,) = fields("B", data, 0x1F1)
    (protocol,) = fields("<H", data, 0x206)
    if protocol < 0x208:
        raise BadImage("is no kernel, or one from before Linux 2.6.26")
    offset, size = fields("<II", data, 0x248)
    payload = _part(data, (setup_sectors + 1) * _SECTOR + offset, size)
    # It ends with the unpacked size, which only gzip counts as a part of its stream.
    return compression.unpack(payload if payload.startswith(compression.GZIP) else payload[:-4])


def fields(layout: str, data: bytes, offset: int) -> tuple[int, ...]:
    """Read some numbers of a header."""
    return struct.unpack(layout, _part(data, offset, struct.calcsize(layout)))


def _part(data: bytes, offset: int, size: int) -> bytes:
    if offset + size > len(data):
        raise BadImage(
            f"is cut short: it has {len(data)} bytes, and its header asks for {offset + size}"
        )
    return data[offset : offset + size]


def _may_hold_a_kernel(packed: bytes) -> bool:
    """A tarball is told by its first bytes.  If there are none, unpacking will say why."""
    head = compression.peek(packed[:_PACKED_HEAD], _HEAD)
    return not head or kind_of(head) is not None


def _check_whole(data: bytes) -> None:
    """Only as an EFI program does an arm64 Image say how long its file is."""
    for offset, size in _efi_sections(data).values():
        _part(data, offset + size, 0)


def _efi_sections(data: bytes) -> dict[bytes, tuple[int, int]]:
    """Return the offset and the size of each section, if the data is a PE file."""
    header = int.from_bytes(data[0x3C:0x40], "little")
    if not (data.startswith(b"MZ") and data.startswith(b"PE\0\0", header)):
        return {}
    count, optional_size = fields("<6xH12xH", data, header)
    sections = {}
    for number in range(count):
        row = header + 24 + optional_size + 40 * number
        in_memory, in_file, offset = fields("<8xI4xII", data, row)
        if in_file:
            sections[data[row : row + 8].rstrip(b"\0")] = offset, min(in_memory, in_file)
    return sections
