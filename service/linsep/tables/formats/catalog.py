"""The supported formats, and format detection."""

import re
from dataclasses import dataclass

from linsep.errors import UnsupportedFormat
from linsep.errors.messages import format_value


@dataclass(frozen=True)
class Format:
    name: str
    """The name of the module that parses it, except for `json`, which `json_body` parses."""
    title: str
    media_types: tuple[str, ...]
    """The preferred type is first."""
    extensions: tuple[str, ...]
    signature: bytes = rb"(?!)"
    """A regular expression for the first bytes. The default matches nothing."""
    is_text: bool = True


_BOM = rb"(?:\xef\xbb\xbf)?"
_JSON = Format("json", "JSON", ("application/json",), ("json",), _BOM + rb"\s*(?:\{|\[\s*[\[{])")
_CSV = Format("delimited", "CSV", ("text/csv", "application/csv", "text/tab-separated-values"), ("csv", "tsv"))
FORMATS = (
    _CSV,
    _JSON,
    Format(
        "json_lines",
        "JSON Lines",
        ("application/x-ndjson", "application/jsonl", "application/jsonlines", "application/x-jsonlines"),
        ("jsonl", "ndjson"),
    ),
    # npz must precede xlsx, whose signature matches every zip archive.
    Format("npz", "npz", ("application/x-npz",), ("npz",), rb"(?s)PK\x03\x04.{26}[^/\0]{1,200}?\.npy", is_text=False),
    Format(
        "xlsx",
        "xlsx",
        ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",),
        ("xlsx", "xlsm"),
        rb"PK\x03\x04",
        is_text=False,
    ),
    Format(
        "parquet",
        "Parquet",
        ("application/vnd.apache.parquet", "application/x-parquet"),
        ("parquet",),
        rb"PAR1\x15",
        is_text=False,
    ),
    Format(
        "feather",
        "Feather",
        ("application/vnd.apache.arrow.file", "application/vnd.apache.arrow.stream"),
        ("feather", "arrow", "arrows"),
        rb"ARROW1\0\0|\xff\xff\xff\xff",
        is_text=False,
    ),
    Format("npy", "npy", ("application/x-npy",), ("npy",), rb"\x93NUMPY", is_text=False),
    Format("arff", "ARFF", ("text/x-arff",), ("arff",), _BOM + rb"(?:\s|%[^\r\n]*+)*+(?i:@relation\s)"),
    Format(
        "libsvm",
        "LIBSVM",
        ("text/x-libsvm",),
        ("libsvm", "svm", "svmlight"),
        _BOM + rb"(?:\s|#[^\r\n]*+|[-+.0-9]++ *+[\r\n])*+[^\s,;]++[ \t]+(?:qid|\d+):[-+.\d]",
    ),
)
HEAD_BYTES = 1 << 16
"""The length of the prefix that is used for detection. It must cover the leading comments of an ARFF file."""

_FORMAT_BY_MEDIA_TYPE = frozendict(
    {media_type: file_format for file_format in FORMATS for media_type in file_format.media_types}
)
_FORMAT_BY_EXTENSION = frozendict(
    {extension: file_format for file_format in FORMATS for extension in file_format.extensions}
)
_CURL_DEFAULT_TYPE = "application/x-www-form-urlencoded"
# Browsers on Windows send every CSV file with Excel's media type.
_GENERIC_TYPES = {
    "",
    "application/octet-stream",
    "text/plain",
    "application/gzip",
    "application/zstd",
    "application/vnd.ms-excel",
}
_UNSUPPORTED_SIGNATURES = frozendict(
    {
        "a Stata file": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\0",
        "an SPSS file": rb"\$FL[23]@\(#\)",
        "a SAS file": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
        "an R data file": rb"RD[ABX][23]\n[ABX]\n|X\n\0\0\0[\x02\x03]",
        "a Python pickle": rb"\x80[\x02-\x05]",
        "an old .xls workbook, or one with a password": rb"\xd0\xcf\x11\xe0",
        "a tar archive": rb"(?s).{257}ustar(?:\0|  \0)",
        "compressed with xz or bzip2": rb"\xfd7zXZ\0|BZh[1-9]1AY&SY",
        "a web page or an XML document": _BOM + rb"\s*<(?i:!doctype html|html[\s>]|\?xml\s)",
    }
)
"""The unsupported formats that users often send, or that could be mistaken for CSV, so that the error can name them."""


def identify_format(head: bytes, media_type: str, filename: str | None) -> Format:
    """Detect the format. In order of precedence: a binary signature, `media_type`, the extension, a text signature."""
    # A JSON object, the usual prediction request, matches no binary signature.
    if not head.startswith(b"{"):
        for description, signature in _UNSUPPORTED_SIGNATURES.items():
            if re.match(signature, head):
                raise make_unsupported_error(description)
        if binary_format := _match_signature(head, is_text=False):
            return binary_format
    if media_type in _FORMAT_BY_MEDIA_TYPE:
        return _FORMAT_BY_MEDIA_TYPE[media_type]
    if filename is not None:
        extension = filename.lower().removesuffix(".gz").removesuffix(".zst").rpartition(".")[2]
        if extension in _FORMAT_BY_EXTENSION:
            return _FORMAT_BY_EXTENSION[extension]
    elif media_type in ("", _CURL_DEFAULT_TYPE) or media_type.endswith("+json"):
        return _JSON
    elif media_type not in _GENERIC_TYPES:
        supported = ", ".join(file_format.media_types[0] for file_format in FORMATS)
        raise UnsupportedFormat(f"Content-Type {format_value(media_type)} is not supported. Use one of: {supported}.")
    # Text has fewer than six consecutive zero bytes, even in UTF-32.
    if bytes(6) in head:
        raise make_unsupported_error("binary, of an unknown kind")
    return _match_signature(head, is_text=True) or _CSV


def _match_signature(head: bytes, *, is_text: bool) -> Format | None:
    candidates = (file_format for file_format in FORMATS if file_format.is_text == is_text)
    return next((file_format for file_format in candidates if re.match(file_format.signature, head)), None)


def make_unsupported_error(description: str) -> UnsupportedFormat:
    *titles, last_title = (file_format.title for file_format in FORMATS)
    return UnsupportedFormat(
        f"The file is {description}, which linsep does not read. Send {', '.join(titles)} or {last_title}, "
        "plain or compressed with gzip or zstd."
    )
