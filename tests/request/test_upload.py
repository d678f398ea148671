"""Types, forms, compression and options."""

import gzip
from compression import zstd
from dataclasses import replace
from typing import Annotated, Literal

import httpx
import pyarrow as pa
import pytest
from pydantic import Field

from linsep.errors import InvalidOption, MalformedBody, UnsupportedFormat
from linsep.request.upload import Upload
from linsep.schemas.options import EvaluateOptions, FitOptions
from linsep.schemas.text import format_option
from linsep.tables.reading import open_upload
from tests.tables.files import (
    CSV,
    FORM,
    LIMITS,
    make_form_upload,
    make_npy_upload,
    make_parquet_upload,
    make_upload,
    make_xlsx_upload,
    read_dataset,
)

TEXT = b"x,label\n5,0\n7,1\n"
FILES = {
    "a.CSV": TEXT,
    "a.json": b'{"points": [[5], [7]], "labels": [0, 1]}',
    "a.xlsx": make_xlsx_upload([5, 0], [7, 1]).body,
    "a.parquet": make_parquet_upload({"x": [5, 7], "y": [0, 1]}).body,
    "a.npy": make_npy_upload([[5, 0], [7, 1]]).body,
    "a.libsvm": b"0 1:5\n1 1:7\n",
}
SKIPPABLE_FRAME = b"\x50\x2a\x4d\x18\x04\0\0\0abcd"
SETS = {"H": [[0]], "M": [[1]]}


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_known_by_its_extension_or_else_its_content(name):
    content = FILES[name]
    compressed = gzip.compress(content)
    for body in (
        make_form_upload(content, name),
        make_form_upload(content, "data"),
        make_form_upload(compressed, name + ".gz", "application/gzip"),
        Upload(gzip.compress(make_form_upload(content, name).body), FORM, "gzip"),
        Upload(memoryview(compressed), "application/octet-stream", "gzip"),
        Upload(content, filename=name),
        make_form_upload(pa.compress(content, "zstd", asbytes=True), name + ".zst", "application/zstd"),
        Upload(zstd.compress(make_form_upload(content, name).body), FORM, "zstd"),
        Upload(SKIPPABLE_FRAME + zstd.compress(content[:5]) + zstd.compress(content[5:]), "application/zstd"),
    ):
        assert read_dataset(body).points.to_array().tolist() == [[5], [7]]


def test_a_form_from_a_real_client():
    file = ("größe.txt", "é,ü\n5,0\n7,1\n".encode("latin-1"), "text/csv; charset=latin-1")
    request = httpx.Request("POST", "http://localhost/fit", data={"label": "é"}, files={"file": file})
    data = read_dataset(Upload(request.read(), request.headers["content-type"]))
    assert (data.features, data.classes) == (["ü"], [5, 7])


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        (Upload(TEXT, "image/png"), UnsupportedFormat, "text/csv"),
        (Upload(TEXT, CSV, "br"), UnsupportedFormat, "gzip"),
        (Upload(TEXT, CSV, "gzip"), MalformedBody, "not compressed with gzip"),
        (Upload(gzip.compress(TEXT), CSV, "zstd"), MalformedBody, "not compressed with zstd"),
        (Upload(zstd.compress(TEXT)[:-3], CSV, "zstd"), MalformedBody, "cannot be read as zstd"),
        (Upload(gzip.compress(TEXT)[:-6], CSV, "gzip"), MalformedBody, "cannot be read as gzip"),
        (Upload(TEXT, "multipart/form-data"), MalformedBody, "no boundary"),
        (Upload(make_form_upload(TEXT, "a.csv").body[:-9], FORM), MalformedBody, "cut short"),
        (
            Upload(bytes(make_form_upload(TEXT, "a.csv").body).replace(b'"file"', b'"data"'), FORM),
            MalformedBody,
            "part 'file'",
        ),
        (make_form_upload(TEXT, "a.csv", file="more"), MalformedBody, "2 parts named 'file'"),
    ],
)
def test_invalid_types_encodings_and_forms(body, error, message):
    with pytest.raises(error, match=message):
        read_dataset(body)


def test_options_come_from_the_query_the_body_and_the_form():
    query = "positive=1&store=false&penalty=0.5&cv=3&ignore=a,2&weights=1,2.5&label=2"
    expected = FitOptions(
        positive="1", store=False, penalty=0.5, cv=3, ignore=["a", "2"], weights=[1, 2.5], label="2", seed=4
    )
    assert open_upload(make_upload(SETS | {"seed": 4}, query), FitOptions, LIMITS).options == expected
    assert (
        open_upload(make_upload(make_form_upload(TEXT, "a.csv", seed="4"), query), FitOptions, LIMITS).options
        == expected
    )
    assert (
        open_upload(make_upload("x", 'hyperplane={"a":[1],"b":2}'), EvaluateOptions, LIMITS).options.hyperplane.b == 2
    )


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ('ignore=["a, b", 2]', {"ignore": ["a, b", 2]}),
        ("ignore=a&ignore=b,c", {"ignore": ["a", "b", "c"]}),
        ("ignore=[a],b", {"ignore": ["[a]", "b"]}),
        ("ignore=&categorical=none", {"ignore": [], "categorical": "none"}),
        ("categorical=auto,a", {"categorical": ["auto", "a"]}),
        ("weights=kg, net&label=a,b", {"weights": "kg, net", "label": "a,b"}),
        ("weights=1&weights=2", {"weights": [1, 2]}),
        ("missing_values=-999,?&index_base=0", {"missing_values": ["-999", "?"], "index_base": 0}),
    ],
)
def test_options_as_text(query, expected):
    assert open_upload(make_upload(SETS, query), FitOptions, LIMITS).options == FitOptions(**expected)


class ExtendedOptions(FitOptions):
    """As a later version might declare them."""

    curves: Literal["none", "auto"] | list[str | int] = "none"
    groups: list[str | int] | str | int | None = None
    ridge: Annotated[float, Field(gt=0)] | Literal["auto"] = "auto"
    base: Literal[0, 1] = 1
    costs: dict[str, float] | None = None


@pytest.mark.parametrize(
    "options",
    [
        {"method": "logistic", "curves": "auto", "groups": "site", "ridge": 0.5, "base": 0, "costs": {"a,b": 2.0}},
        {"curves": ["a", "b"], "groups": ["p", "q"], "ridge": "auto", "store": False},
        {"curves": ["a,b", 3], "features": ["[1]"], "ignore": [""], "weights": [1.5, 2.0]},
    ],
)
def test_any_option_round_trips_through_text(options):
    query = [(name, format_option(value)) for name, value in options.items()]
    assert open_upload(replace(make_upload(SETS), query=query), ExtendedOptions, LIMITS).options == ExtendedOptions(
        **options
    )


def test_options_are_parsed_without_parsing_the_table():
    broken = replace(make_npy_upload([[1, 0]]), body=gzip.compress(b"not an array"), query=[("seed", "3")])
    assert open_upload(broken, FitOptions, LIMITS).options.seed == 3


@pytest.mark.parametrize(
    ("fields", "query", "message"),
    [
        ({}, "penalti=1", "no option 'penalti'.*Did you mean 'penalty'"),
        ({"x" * 10_000: 1}, "", "no option 'xxx"),
        ({}, "seed=1&seed=2", "'seed' is given twice"),
        ({"seed": 1}, "seed=2", "'seed' is given twice"),
        ({}, "method=best", "^method: Input should be 'robust'"),
        ({}, "penalty=nan", "^penalty: .*number, or 'auto'"),
        ({"store": "false"}, "", "^store: Input should be a valid boolean"),
        ({"margins": [1, 0]}, "", r"^margins\[1\]: Input should be greater than 0\.$"),
        ({"weights": [None] * 10_000}, "", r"^weights\[0\]"),
        ({"repeats": 2}, "", "^repeats=2 requires cross-validation"),
    ],
)
def test_bad_options(fields, query, message):
    with pytest.raises(InvalidOption, match=message) as raised:
        read_dataset(SETS | fields, query)
    assert len(raised.value.detail) < 500
