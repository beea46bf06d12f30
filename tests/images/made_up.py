# SPDX-License-Identifier: GPL-2.0
"""Kernel files of every kind, with real headers and symbol tables, and no code that runs."""

import gzip
import struct
import subprocess
from collections import Counter
from itertools import accumulate, pairwise

from xperf_lab.kernel.images import elf_file
from xperf_lab.kernel.images.model import Segment, Symbol

TEXT = {"x86_64": 0xFFFFFFFF81000000, "arm64": 0xFFFF800080000000}
RELEASE = "6.12.3-1-cloud"
GCC = "gcc-14 (Debian 14.2.0-19) 14.2.0"
BANNER = f"Linux version {RELEASE} (me@host) ({GCC}, GNU ld (GNU Binutils) 2.44) #1 SMP\n\0"
COMPRESSORS = {
    "gzip": ["gzip", "-n1"],
    "xz": ["xz", "-0", "--check=crc32"],
    "lzma": ["xz", "-0", "--format=lzma"],
    "bzip2": ["bzip2", "-1"],
    "zstd": ["zstd", "-1"],
    "lz4": ["lz4", "-l"],
}
# The layouts of kallsyms, each named after a kernel that has it.
LAYOUTS = ("5.15", "6.1", "6.12", "7.3")
HANDLERS = ("read", "write", "close", "getpid", "exit")


def config(arch="arm64", version="6.12.3", compiler=GCC):
    return (
        f"#\n# Linux/{arch} {version} Kernel Configuration\n#\n"
        f'CONFIG_CC_VERSION_TEXT="{compiler}"\nCONFIG_{arch.upper()}=y\n# CONFIG_AUDIT is not set\n'
    )


def compressed(data, method):
    return subprocess.check_output([*COMPRESSORS[method], "-c"], input=data)


def tokenised(texts):
    """Return 256 tokens, and the texts in them.  Unused numbers stand for common pairs."""
    names = [text.encode() for text in texts]
    used = set(b"0123456789").union(*names)
    tokens = [bytes([number]) if number in used else b"" for number in range(256)]
    pairs = Counter(bytes(pair) for name in names[:50] for pair in pairwise(name))
    free = [number for number in range(256) if number not in used]
    for number, (pair, _) in zip(free[::-3], pairs.most_common(20), strict=False):
        tokens[number] = pair
        names = [name.replace(pair, bytes([number])) for name in names]
    return tokens, names


def with_kallsyms(data, address, symbols, layout, relocated=True):
    """Append the tables to data that lies at an address."""
    tokens, names = tokenised([symbol.kind + symbol.name for symbol in symbols])
    rows = [
        bytes([len(name)] if len(name) < 128 else [len(name) & 127 | 128, len(name) >> 7]) + name
        for name in names
    ]
    base = min(symbol.address for symbol in symbols if symbol.address >> 63)
    data = bytearray(data)

    def add(form, *values):
        data.extend(bytes(-len(data) % (4 if layout == "7.3" else 8)))
        data.extend(struct.pack(f"<{len(values)}{form}", *values))

    def add_addresses():
        if layout == "7.3":
            add("i", *(s.address - address - len(data) - 4 * n for n, s in enumerate(symbols)))
            return
        if symbols[0].address < base:
            add("i", *(base - 1 - s.address if s.address >> 63 else s.address for s in symbols))
        else:
            add("i", *(symbol.address - base for symbol in symbols))
        add("Q", base if relocated else 0)

    def add_sorted_index():
        order = sorted(range(len(symbols)), key=lambda number: symbols[number].name)
        add("B", *b"".join(number.to_bytes(3, "big") for number in order))

    if layout in ("5.15", "6.1"):
        add_addresses()
    add("I", len(symbols))
    add("B", *b"".join(rows))
    add("I", *[0, *accumulate(map(len, rows))][:-1:256])
    if layout == "6.1":
        add_sorted_index()
    add("B", *b"".join(token + b"\0" for token in tokens))
    add("H", 0, *accumulate(len(token) + 1 for token in tokens[:-1]))
    if layout in ("6.12", "7.3"):
        add_addresses()
        add_sorted_index()
    return bytes(data)


def symbols_of(arch):
    """These are what a kernel without KALLSYMS_ALL would have."""
    start = TEXT[arch] + (0x10000 if arch == "arm64" else 0)
    names = [*(f"__arm64_sys_{name}" for name in HANDLERS), *(f"work_{n}" for n in range(1100))]
    functions = [Symbol(start + 16 * number, "t", name) for number, name in enumerate(names)]
    return [Symbol(start, "T", "_stext"), *functions, Symbol(start + 0x8000, "T", "_etext")]


def memory(arch, layout="6.12", relocated=True, built_in=""):
    symbols = symbols_of(arch)
    data = bytes(symbols[-1].address - TEXT[arch]) + BANNER.encode()
    data += b"".join(struct.pack("<Q", symbol.address) for symbol in symbols[1:6])
    if built_in:
        data += b"IKCFG_ST" + gzip.compress(built_in.encode(), mtime=0) + b"IKCFG_ED"
    return with_kallsyms(data, TEXT[arch], symbols, layout, relocated) if layout else data


def arm64_image(flags=2, **options):
    data = memory("arm64", **options)
    return struct.pack("<8xQQQ24x4s4x", 0, 1 << 20, flags, b"ARM\x64") + data[64:]


def vmlinux(arch):
    data = arm64_image() if arch == "arm64" else memory(arch)
    return elf_file.write(arch, [Segment(TEXT[arch], data)], symbols_of(arch))


def bzimage(method="gzip", **options):
    # With the text as its one segment, the tables are where a real kernel has them.
    data = memory("x86_64", **options)
    ends = [Symbol(TEXT["x86_64"], "T", "_stext"), Symbol(TEXT["x86_64"] + 0x8000, "T", "_etext")]
    elf = elf_file.write("x86_64", [Segment(TEXT["x86_64"], data)], ends)
    payload = compressed(elf, method)
    if method != "gzip":
        payload += struct.pack("<I", len(elf))
    setup = bytearray(1024)
    setup[0x1F1] = 1
    struct.pack_into("<4sH", setup, 0x202, b"HdrS", 0x20F)
    struct.pack_into("<II", setup, 0x248, 100, len(payload))
    return bytes(setup) + bytes(100) + payload + b"the decompressor"


def zboot(image, method):
    payload = compressed(image, method)
    header = struct.pack("<8sII8x32s8x", b"MZ\0\0zimg", 64, len(payload), method.encode())
    return header + payload + b"the decompressor"


def unified(kernel):
    """Return an EFI program with the kernel in a section, as systemd's ukify makes one."""
    header = b"MZ".ljust(0x3C, b"\1") + struct.pack("<I4s2xH12xH2x", 0x40, b"PE\0\0", 1, 0)
    section = struct.pack("<8sI4xII16x", b".linux", len(kernel), len(kernel) + 7, 0x200)
    return (header + section).ljust(0x200, b"\0") + kernel + bytes(7)


def uimage(kernel):
    return struct.pack(">I8xI48x", 0x27051956, len(kernel)) + kernel


def _lay_out(folder, members):
    for name, data in members.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def deb(path, members):
    root = path.with_suffix(".root")
    control = b"Package: k\nVersion: 1\nArchitecture: all\nMaintainer: k\nDescription: k\n"
    _lay_out(root, members | {"DEBIAN/control": control})
    subprocess.run(["dpkg-deb", "--build", root, path], check=True, capture_output=True)
    return path


def rpm(path, members):
    root, spec = path.with_suffix(".root"), path.with_suffix(".spec")
    _lay_out(root, members)
    spec.write_text(
        "Name: k\nVersion: 1\nRelease: 1\nSummary: k\nLicense: GPL\nBuildArch: noarch\n"
        f"%description\n%install\ncp -a {root}/. %{{buildroot}}\n%files\n/*\n"
    )
    macros = [f"_topdir {path}.top", f"_rpmdir {path.parent}", f"_rpmfilename {path.name}"]
    macros.append("__os_install_post %{nil}")
    defines = [f"--define={macro}" for macro in macros]
    subprocess.run(["rpmbuild", "-bb", *defines, spec], check=True, capture_output=True)
    return path
