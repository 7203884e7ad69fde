"""Checksums, by which a stored model or corpus can tell that one of its files has been damaged."""

import zlib
from collections.abc import Mapping
from pathlib import Path

from qa.system.errors import UserError


def checksum(data: bytes) -> str:
    return f"{zlib.crc32(data):08x}"


def file_checksum(path: Path) -> str:
    total = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            total = zlib.crc32(block, total)
    return f"{total:08x}"


def verify(folder: Path, checksums: Mapping[str, str]) -> None:
    """`checksums` are by file name. A manifest of format version 1 has none."""
    for name, expected in checksums.items():
        if not (folder / name).is_file():
            raise UserError(f"{folder / name} is missing. Restore it from a copy.")
        if file_checksum(folder / name) != expected:
            raise UserError(f"{folder / name} is damaged: its checksum is wrong. Restore it from a copy.")
