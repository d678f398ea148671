"""Every orientation of pandas' `to_json` gives the training set that the data frame's CSV gives."""

import numpy as np
import pandas as pd
import pytest

from linsep.errors import InvalidData
from linsep.request.upload import Upload
from tests.tables.files import read_dataset
from tests.tables.formats.raw_tables import load_rows, open_raw_table

FRAME = pd.DataFrame({"width": [1.5, 2.0, 3.5, 4.0], "count": [4, 1, 3, 2], "kind": ["a", "b", "a", "b"]})
ORIENTATIONS = ["columns", "index", "split", "table", "records"]


def read_frame(frame, orient, query=""):
    return read_dataset(Upload(frame.to_json(orient=orient).encode()), query)


def assert_is_frame(data, names):
    assert list(data.features) == names
    np.testing.assert_array_equal(data.points.to_array(), FRAME.iloc[:, :2])
    assert [data.classes[code] for code in data.codes] == list(FRAME["kind"])


@pytest.mark.parametrize("orient", ORIENTATIONS)
@pytest.mark.parametrize("index", [range(4), [7, -1, 5, 2], list("wxyz")], ids=str)
@pytest.mark.parametrize(
    "names", [list(FRAME), ["points", "H", "kind"], ["data", "schema", "index"], [0, 1, 2]], ids=str
)
def test_each_orientation_is_read(orient, index, names):
    frame = FRAME.set_axis(names, axis=1).set_axis(index)
    if orient == "table" and "index" in names:
        frame = frame.rename_axis("row")
    if (orient, names[0], index[0]) == ("index", 0, "w"):
        pytest.skip("This is also the default orientation of a frame with the columns w, x, y and z.")
    assert_is_frame(read_frame(frame, orient), [str(name) for name in names[:2]])


def test_a_table_schema_declares_categories_and_an_index_of_labels():
    frame = FRAME.rename(columns={"kind": "label"}).astype({"count": "category"}).set_index("label")
    data = read_frame(frame, "table")
    assert (list(data.recipe.categories), list(data.classes)) == (["count"], ["a", "b"])


def test_an_index_that_may_hold_the_labels_is_not_passed_over():
    frame = FRAME.set_index("kind")
    with pytest.raises(InvalidData, match="may hold the labels") as raised:
        read_frame(frame, "split")
    assert raised.value.fixes == [{"label": "index"}, {"label": "count"}]
    assert_is_frame(read_frame(frame, "split", "label=index"), ["width", "count"])
    assert_is_frame(read_frame(frame.rename_axis("label"), "split", "label=label"), ["width", "count"])


def test_the_default_orientation_is_assumed_if_nothing_tells_them_apart():
    assert load_rows(open_raw_table(pd.DataFrame([[1.5, 2.5, 3.5]]).to_json(), labelled=False)) == [[1.5, 2.5, 3.5]]


def test_an_object_instead_of_the_points_is_not_a_frame():
    with pytest.raises(InvalidData, match="must be a list"):
        open_raw_table('{"points": {"x": 1, "y": 2}}')
