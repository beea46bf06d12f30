# SPDX-License-Identifier: GPL-2.0
"""Kernel images as EFI programs, and their Secure Boot signatures."""

import gzip
import struct
from dataclasses import dataclass
from pathlib import Path

from xperf_lab import process
from xperf_lab.errors import UsageError
from xperf_lab.files import read_bytes

_GZIP = b"\x1f\x8b"
# From the PE signature to the size of a PE32+ file's certificate table.
_CERTIFICATE_TABLE_SIZE = 24 + 112 + 4 * 8 + 4


@dataclass(frozen=True)
class Signer:
    """The user's private key and its certificate, both PEM."""

    key: Path
    certificate: Path

    def check(self) -> None:
        """Refuse now what would otherwise fail after the build."""
        process.require("sbsign", "sbsigntool")
        if b"PRIVATE KEY-----" not in read_bytes(self.key):
            raise UsageError(f"{self.key}: not a private key in PEM form")
        if b"BEGIN CERTIFICATE" not in read_bytes(self.certificate):
            raise UsageError(
                f"{self.certificate}: not a certificate in PEM form; convert a DER file with "
                "`openssl x509 -inform DER -in MOK.der -out MOK.pem`"
            )

    def sign(self, image: Path) -> None:
        """Sign image in place."""
        was_compressed = decompress(image)
        key, certificate = str(self.key), str(self.certificate)
        process.output(
            ["sbsign", "--key", key, "--cert", certificate, "--output", str(image), str(image)]
        )
        if was_compressed:
            image.write_bytes(gzip.compress(image.read_bytes(), mtime=0))


def decompress(image: Path) -> bool:
    """Turn arm64's Image.gz into the plain EFI program that every bootloader can start."""
    data = image.read_bytes()
    if data.startswith(_GZIP):
        image.write_bytes(gzip.decompress(data))
    return data.startswith(_GZIP)


def is_signed(image: Path) -> bool:
    """Whether image carries a signature.  Whose it is, only the firmware can tell."""
    data = image.read_bytes()
    try:
        (header,) = struct.unpack_from("<I", data, 0x3C)
        (size,) = struct.unpack_from("<I", data, header + _CERTIFICATE_TABLE_SIZE)
    except struct.error:
        return False
    return data.startswith(b"MZ") and data[header : header + 4] == b"PE\0\0" and size > 0
