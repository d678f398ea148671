"""Small requests that are expensive in different ways, drawn at random."""

import gzip
import io
import json
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet

FIT_OPTIONS = (
    {},
    {"method": "logistic"},
    {"method": "logistic", "ridge": 0},
    {"method": "logistic", "curves": "auto", "penalty": "auto"},
    {"method": "auto"},
    {"method": "fewest-errors"},
    {"method": "gap"},
    {"method": "perceptron", "intercept": False},
    {"curves": "auto", "probabilities": True},
    {"cv": 2, "repeats": 1000},
    {"penalty": "auto"},
    {"max_features": 3},
)
PREDICT_OPTIONS = ({}, {"explain": 1}, {"explain": 10**9}, {"unknown": "average"}, {"threshold": 0.9})


@dataclass(frozen=True)
class Table:
    name: str
    head: str
    rows: str

    def make_form_files(self, decompressed_bytes=0):
        """Return the `files` argument for a gzip of this table, with its rows repeated up to `decompressed_bytes`."""
        text = self.head + self.rows * max(1, decompressed_bytes // len(self.rows))
        return {"file": (f"{self.name}.gz", gzip.compress(text.encode(), 1))}


def _make_csv(names, rows):
    return Table("a.csv", ",".join([*names, "label"]) + "\n", "".join(",".join(map(str, row)) + "\n" for row in rows))


def make_many_classes_table(generator):
    classes, features = generator.choice([(17, 768), (30, 100), (60, 2), (100, 300), (256, 2), (256, 784)])
    rows = ([*(generator.randrange(2) for _ in range(features - 1)), row, row // 2] for row in range(2 * classes))
    return _make_csv([f"x{index}" for index in range(features)], rows)


def make_many_features_table(generator):
    rows = generator.choice([12, 200, 2400])
    width = generator.choice([5000, 100_000, 1_000_000])
    classes = generator.choice([2, 3, 12])
    return Table("a.svm", "", "".join(f"{row % classes} {row + 1}:1 {width}:{row % 5}\n" for row in range(rows)))


def make_many_categories_table(generator):
    name = "c" * generator.choice([1, 1900, 100_000])
    values = generator.choice([30, 1000, 10_000])
    return _make_csv([name, "x"], ([f"v{row % values}", row % 7, generator.randrange(2)] for row in range(3 * values)))


def make_long_labels_table(generator):
    length = generator.choice([500, 1990, 200_000])
    classes = generator.choice([2, 9])
    return _make_csv(["x"], ([row, "a" * length + str(row // 5)] for row in range(5 * classes)))


def make_noise_table(generator):
    rows, features = generator.choice([(2000, 1), (600, 8), (100, 60), (20, 1000)])
    cells = ([*(generator.randrange(100) for _ in range(features)), row % 2] for row in range(rows))
    return _make_csv([f"x{index}" for index in range(features)], cells)


def iterate_easy_tables():
    yield _make_csv(["x"], ([row, "a" * 1990 + str(row // 5)] for row in range(15)))
    yield _make_csv(["c" * 1900, "x"], ([f"v{row % 30}", row, row // 45] for row in range(90)))
    yield _make_csv(["x"], ([row, row // 5] for row in range(60)))
    yield Table("a.svm", "", "".join(f"{row % 2} {row + 1}:1 5000:1\n" for row in range(12)))


def draw_table(generator):
    return generator.choice(
        [
            make_many_classes_table,
            make_many_features_table,
            make_many_categories_table,
            make_long_labels_table,
            make_noise_table,
        ]
    )(generator)


@cache
def make_compressed_file(kind, megabytes):
    """Return the name and content of a small file that decompresses to `megabytes` MiB."""
    texts = {
        "objects": ("a.json", '{"points": [', "{},", "{}]}"),
        "lists": ("a.json", '{"H": [[1]], "M": [', "[0],", "[0]]}"),
        "sparse rows": ("a.json", '{"H": [{"1": 1}], "M": [', '{"999999":1},', '{"2": 1}]}'),
        "lines": ("a.jsonl", "", '{"x":0,"label":1}\n{"x":1,"label":0}\n', ""),
        "narrow": ("a.csv", "x,label\n", "0,a\n1,b\n", ""),
        "one cell": ("a.csv", "x,label\n1,a\n2,", "b", "\n"),
        "libsvm": ("a.svm", "", "0 1:1\n1 999999:1\n", ""),
    }
    if kind in texts:
        name, head, repeated, tail = texts[kind]
        member = gzip.compress((repeated * (2**20 // len(repeated))).encode())
        return f"{name}.gz", gzip.compress(head.encode()) + member * megabytes + gzip.compress(tail.encode())
    rows = megabytes * 2**20 // 16
    buffer = io.BytesIO()
    columns = {"x": np.zeros(rows, np.int8), "label": np.resize(np.int8([0, 1]), rows)}
    if kind == "parquet":
        pyarrow.parquet.write_table(pa.table(columns), buffer, compression="zstd")
    else:
        pyarrow.feather.write_feather(pa.table(columns), buffer, compression="zstd")
    return f"a.{kind}", buffer.getvalue()


COMPRESSED_FILE_KINDS = (
    "objects",
    "lists",
    "sparse rows",
    "lines",
    "narrow",
    "one cell",
    "libsvm",
    "parquet",
    "feather",
)


def draw_training_request(generator, max_megabytes):
    """Return the table, or None for a file of `make_compressed_file`, and the arguments of the request."""
    path = generator.choice(["/fit"] * 7 + ["/separability", "/lp", "/columns"])
    options = {"time_limit": generator.choice([1, max_megabytes / 30])} | (
        generator.choice(FIT_OPTIONS) if path == "/fit" else {}
    )
    if generator.random() < 0.25:
        rows = None
        files = {
            "file": make_compressed_file(
                generator.choice(COMPRESSED_FILE_KINDS), generator.choice([max_megabytes // 10, max_megabytes])
            )
        }
    else:
        rows = draw_table(generator)
        files = rows.make_form_files()
    headers = {"Prefer": "respond-async"} if path == "/fit" and generator.random() < 0.15 else {}
    return rows, {"method": "POST", "url": path, "params": options, "files": files, "headers": headers}


def draw_model_request(generator, model_id, rows, max_megabytes):
    files = rows.make_form_files(generator.choice([0, 10**5, max_megabytes * 10**4]))
    model_option = {"model_id": model_id}
    tensor = {"inputs": [{"name": "points", "shape": [2000, 1], "datatype": "FP64", "data": [0] * 2000}]}
    choices = [
        {"url": "/predict", "params": model_option | generator.choice(PREDICT_OPTIONS), "files": files},
        {"url": "/predict", "params": model_option | {"explain": 3}, "files": files, "headers": {"Accept": "text/csv"}},
        {"url": "/predict", "json": model_option | {"points": [{"x": 1}] * 5000, "explain": 5, "unknown": "average"}},
        {"url": "/predict", "json": model_option | {"points": [{}] * generator.choice([1, 100]), "unknown": "skip"}},
        {"url": "/evaluate", "params": model_option | {"scores": True}, "files": files},
        {"url": f"/v2/models/{model_id}/infer", "content": json.dumps(tensor, separators=(",", ":"))},
        *({"method": "GET", "url": url} for url in (f"/models/{model_id}", f"/models/{model_id}/sql", "/models")),
    ]
    return {"method": "POST"} | generator.choice(choices)
