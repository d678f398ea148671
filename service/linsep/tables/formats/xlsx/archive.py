"""Reads the metadata that calamine does not expose: sheet sizes before loading, and hidden rows and columns."""

import re
import zipfile
from dataclasses import dataclass, field
from functools import reduce
from pathlib import PurePosixPath
from typing import IO
from xml.etree import ElementTree

import pyarrow as pa

from linsep.request.limits import Limits
from linsep.tables.formats.catalog import make_unsupported_error
from linsep.tables.table import Bytes
from linsep.tables.text import CHUNK_BYTES

_WORKBOOK_PATH = "xl/workbook.xml"
_RELATIONS_PATH = "xl/_rels/workbook.xml.rels"
# Does not match `<c r="Z99" s="1"/>`, which has a style and no value.
_NONEMPTY_CELL = re.compile(rb"""\sr=["']([A-Za-z]{1,7})([0-9]{1,10})["'][^<>]*+(?<!/)>""")
_HIDDEN_TAG = re.compile(rb"""<(?:\w++:)?(?:row|col)\s[^<>]*?(?<=\s)hidden=["'](?:1|true)["'][^<>]*+>""")
_NUMBER_ATTRIBUTE = re.compile(rb"""\s(r|min|max)=["']([0-9]{1,10})["']""")
_MAX_TAG_BYTES = 512


@dataclass
class SheetMetadata:
    """The extent and the hidden parts of one sheet. Row and column numbers are one-based."""

    height: int = 0
    width: int = 0
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[range] = field(default_factory=set)


def read_sheet_metadata(data: Bytes, limits: Limits) -> dict[str, SheetMetadata]:
    """Return the metadata by sheet name, and check it against `limits`.

    calamine loads a sheet as a dense rectangle, so a single distant cell could require any amount of memory.
    """
    with zipfile.ZipFile(pa.BufferReader(data)) as archive:
        limits.check_bytes(sum(member.file_size for member in archive.infolist()))
        if _WORKBOOK_PATH not in archive.namelist():
            raise make_unsupported_error(_describe_archive(archive))
        metadata_by_file = {}
        for member in archive.infolist():
            # Reading to the end also verifies the size that the member declares.
            with archive.open(member) as file:
                metadata = _scan_sheet(file)
            metadata_by_file[PurePosixPath(member.filename).name.lower()] = metadata
            limits.check_cells(metadata.height * metadata.width)
        return {
            sheet: metadata_by_file.get(file, SheetMetadata()) for sheet, file in _find_sheet_files(archive).items()
        }


def _describe_archive(archive: zipfile.ZipFile) -> str:
    if "xl/workbook.bin" in archive.namelist():
        return "an xlsb workbook"
    return "an OpenDocument file" if "mimetype" in archive.namelist() else "a zip archive"


def _scan_sheet(file: IO[bytes]) -> SheetMetadata:
    metadata = SheetMetadata()
    text = b""
    while chunk := file.read(CHUNK_BYTES):
        # The overlap covers a tag that spans two chunks.
        text = text[-_MAX_TAG_BYTES:] + chunk
        if cells := _NONEMPTY_CELL.findall(text):
            letters, digits = zip(*cells, strict=True)
            metadata.height = max(metadata.height, *map(int, set(digits)))
            metadata.width = max(metadata.width, *map(_parse_column_letters, set(letters)))
        for tag in _HIDDEN_TAG.findall(text) if b"hidden=" in text else ():
            numbers = {name: int(number) for name, number in _NUMBER_ATTRIBUTE.findall(tag)}
            if b"r" in numbers:
                metadata.hidden_rows.add(numbers[b"r"])
            else:
                metadata.hidden_columns.add(range(numbers.get(b"min", 0), numbers.get(b"max", 0) + 1))
    return metadata


def _parse_column_letters(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters.upper(), 0)


def _find_sheet_files(archive: zipfile.ZipFile) -> dict[str, str]:
    relations = ElementTree.fromstring(archive.read(_RELATIONS_PATH))
    files = {relation.get("Id"): PurePosixPath(relation.get("Target", "")).name.lower() for relation in relations}
    return {
        sheet.get("name", ""): files.get(relation, "")
        for sheet in ElementTree.fromstring(archive.read(_WORKBOOK_PATH)).iterfind(".//{*}sheet")
        for attribute, relation in sheet.items()
        if attribute.endswith("}id")
    }
