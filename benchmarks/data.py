"""The inputs of a run: real data sets from a directory, and generated ones."""

import gzip
import io
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from tests.inputs import Input, generate_input

# Differs from the seed on which the solver's constants were tuned.
SEED = 11
IDENTIFIER_COLUMNS = ["customerID"]
"""Dropped for the peers, as a user of scikit-learn would. linsep receives them."""
EMBEDDINGS_NAME = "ag_news_embeddings"
EXPECTATIONS_NAME = "expected"
"""The file of known optima, which is not a data set."""
DATA_SUFFIXES = (".csv", ".arff", ".npy", ".gz")
CSV_PATTERNS = ("*.csv", "*.csv.gz", "tables/*.csv", "tables/*.csv.gz")
"""The files of the data directory that have a header, and their label last."""
NESTED_TABLE_NAMES = ("telco",)
"""Such files in other subdirectories."""


@dataclass(frozen=True)
class RawTable:
    """A file as it was published, with its label in the last column."""

    path: Path
    header: bytes
    lines: Sequence[bytes]
    frame: pd.DataFrame
    """The features of `lines`, as pandas parses them."""
    labels: pd.Series

    def __str__(self) -> str:
        return f"{_get_name(self.path)} {len(self.frame):,} x {self.frame.shape[1]:,}"

    def take_rows(self, indices: np.ndarray) -> RawTable:
        lines = [self.lines[index] for index in indices]
        return replace(self, lines=lines, frame=self.frame.iloc[indices], labels=self.labels.iloc[indices])

    def to_bytes(self) -> bytes:
        return b"\n".join([self.header, *self.lines, b""])

    def to_input(self) -> Input:
        """Return the rows without missing values, with text columns one-hot encoded."""
        is_complete = self.frame.notna().all(axis=1)
        encoded = pd.get_dummies(self.frame[is_complete])
        # Drop the indicator of a category that occurs only in incomplete rows.
        encoded = encoded.loc[:, encoded.any() | encoded.columns.isin(self.frame.columns)]
        points = np.ascontiguousarray(encoded.to_numpy(dtype=float))
        return Input(_get_name(self.path), points, encode_labels(self.labels[is_complete]))


@dataclass(frozen=True)
class InputSource:
    directory: Path | None
    """A real data set that is not in it is skipped."""
    selected_names: Sequence[str] = ()
    """The data sets and kinds of generated input to use. Empty selects all."""
    max_rows: int | None = None

    def limit_rows(self, row_count: int) -> int:
        return min(row_count, self.max_rows or row_count)

    def is_selected(self, name: str) -> bool:
        return not self.selected_names or name in self.selected_names

    def generate_inputs(self, *specifications: tuple[str, int, int]) -> Iterator[Input]:
        """Yield an input for each selected (kind, row count, feature count)."""
        for kind, row_count, feature_count in specifications:
            if self.is_selected(kind):
                yield generate_input(kind, self.limit_rows(row_count), feature_count, SEED)

    def find_files(self, *names: str) -> list[Path]:
        """Find each selected data set in `directory`, or else in one of its direct subdirectories."""
        if self.directory is None:
            return []
        paths = [*sorted(self.directory.glob("*.*")), *sorted(self.directory.glob("*/*.*"))]
        paths_by_name = {_get_name(path): path for path in reversed(paths) if path.suffix in DATA_SUFFIXES}
        return [paths_by_name[name] for name in names if name in paths_by_name and self.is_selected(name)]

    def load_tables(self, *names: str) -> Iterator[RawTable]:
        for table in map(_read_table, self.find_files(*names)):
            yield table.take_rows(self._sample_rows(len(table.lines)))

    def load_inputs(self, *names: str) -> Iterator[Input]:
        return (table.to_input() for table in self.load_tables(*names))

    def load_two_class_tables(self, min_rows: int = 0, max_rows: float = math.inf) -> Iterator[RawTable]:
        """Yield each selected CSV file with two classes and a row count in this range, before any sampling."""
        if self.directory is None:
            return
        paths = [path for pattern in CSV_PATTERNS for path in self.directory.glob(pattern)]
        names = {*map(_get_name, paths), *NESTED_TABLE_NAMES} - {EXPECTATIONS_NAME}
        for path in self.find_files(*sorted(names)):
            if min_rows <= _read_bytes(path).rstrip().count(b"\n") <= max_rows:
                table = _read_table(path)
                if table.labels.nunique() == 2:
                    yield table.take_rows(self._sample_rows(len(table.lines)))

    def load_embeddings(self) -> Iterator[Input]:
        for matrix in map(np.load, self.find_files(EMBEDDINGS_NAME)):
            sample = matrix[self._sample_rows(len(matrix))]
            yield Input(EMBEDDINGS_NAME, sample[:, :-1].astype(float), encode_labels(sample[:, -1]))

    def _sample_rows(self, row_count: int) -> np.ndarray:
        return np.sort(np.random.default_rng(SEED).permutation(row_count)[: self.max_rows])


def encode_labels(labels: np.ndarray | pd.Series) -> np.ndarray:
    """Return the index of each label in the sorted classes."""
    return np.unique(labels, return_inverse=True)[1]


def _get_name(path: Path) -> str:
    return path.stem.removesuffix(".csv")


def _read_bytes(path: Path) -> bytes:
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def _read_table(path: Path) -> RawTable:
    content = _read_bytes(path)
    if path.stem == "hypothyroid":
        # Merge its three diseases into one class, both in the attribute's declaration and in the rows.
        content = re.sub(rb"\w+_hypothyroid(, *\w+_hypothyroid)*", b"hypothyroid", content)
    if path.suffix == ".arff":
        header, body = re.split(rb"(?mi)(?<=^@data)\s*\n", content)
        names = [name.decode().strip("'") for name in re.findall(rb"(?mi)^@attribute\s+('[^']*'|\S+)", header)]
        lines = [line for line in body.splitlines() if line.strip() and not line.startswith(b"%")]
        frame = pd.read_csv(io.BytesIO(b"\n".join(lines)), names=names, quotechar="'", na_values="?")
    else:
        header, *lines = filter(None, content.splitlines())
        frame = pd.read_csv(io.BytesIO(content), float_precision="round_trip", na_values=" ")
    if len(frame) != len(lines):
        raise SystemExit(f"{path} has {len(frame)} rows on {len(lines)} lines; expected one row per line.")
    labels = frame.pop(frame.columns[-1])
    frame = frame.drop(columns=IDENTIFIER_COLUMNS, errors="ignore").dropna(axis=1, how="all")
    text_columns = frame.select_dtypes(exclude="number").columns
    return RawTable(path, header, lines, frame.astype(dict.fromkeys(text_columns, "category")), labels)
