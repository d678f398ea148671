"""The first fix for one bad cell keeps its column, and leaves the labels as they are."""

import pandas as pd
import pytest

from tests.tables.files import assert_rejected, get_labels, read_dataset

ROWS = range(1, 31)


def write_table(cells, bad_cell, labels=("a", "b")):
    frame = pd.DataFrame({"c": [*cells[:-1], bad_cell], "label": [labels[row % len(labels)] for row in ROWS]})
    return frame.to_csv(index=False)


@pytest.mark.parametrize("bad_cell", ["unknown", "4x", "3.1.5", "see note 2"])
@pytest.mark.parametrize("pattern", ["{}.5", "${}.50", "{} kg", "{}%", "2024-05-{:02}", "05/{}/2024"])
def test_the_first_fix_reads_a_bad_cell_as_missing(pattern, bad_cell):
    text = write_table([pattern.format(row) for row in ROWS], bad_cell)
    error = assert_rejected(text, "dates=auto", f"Line 31, column 'c' is '{bad_cell}'")
    assert read_dataset(text, "dates=auto", **error.fixes[0]).features[:2] == ["c", "c=missing"]


def test_no_fix_turns_a_class_into_a_missing_label():
    text = write_table([*ROWS], "unknown", labels=("yes", "no", "unknown"))
    assert assert_rejected(text, "", "would change the labels").fixes == []


@pytest.mark.parametrize("labels", [("0", "1", "N/A"), ("0", "1", "-"), ("Some", "None")])
def test_a_fix_keeps_the_missing_labels_and_the_classes(labels):
    text = write_table([*ROWS], "unknown", labels)
    fixed = read_dataset(text, **assert_rejected(text, "", "'unknown'").fixes[0])
    assert get_labels(fixed) == get_labels(read_dataset(write_table([*ROWS], "", labels)))


def test_the_fix_for_a_formula_error_keeps_the_missing_labels():
    text = write_table([*ROWS], "#DIV/0!", ("0", "1", "N/A"))
    assert read_dataset(text, **assert_rejected(text, "", "the error of a formula").fixes[0]).classes == [0, 1]
