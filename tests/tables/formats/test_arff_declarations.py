"""An ARFF header decides what each column is. The expected values are those that Weka reads."""

import numpy as np
import pytest

from linsep.request.upload import Upload
from tests.column_cases import assert_verified, fit_table, load_case, predict_table
from tests.tables.files import assert_rejected, get_labels, get_matrix, read_dataset


def make_arff_upload(*lines):
    return Upload("\n".join(["@relation r", *lines, ""]).encode(), filename="table.arff")


@pytest.mark.parametrize(
    ("name", "features", "matrix"),
    [
        ("genotype", ["g=AA", "g=Aa", "g=aa"], np.eye(3).tolist()),
        ("quoted-marker", ["a=?", "a=NA", "a=x", "a=missing"], np.eye(4).tolist()),
        ("string", ["s=007", "s=7"], [[1, 0], [0, 1]]),
        ("sparse-spaced", ["a=x", "a=y", "a=z"], [[1, 0, 0], [0, 1, 0], [1, 0, 0]]),
        ("spaces", ["a", "b"], [[1, 2], [5, 1]]),
        ("trailing", ["a"], [[1], [5]]),
    ],
)
def test_declarations_are_obeyed(name, features, matrix):
    case = load_case(f"{name}.arff")
    data = read_dataset(case, "method=auto")
    assert (data.features, get_matrix(data)) == (features, matrix)
    model = fit_table(case, "")
    assert predict_table(model, case)["labels"] == get_labels(data)
    assert_verified(model, case)


def test_dates_are_read_in_their_declared_patterns():
    case = load_case("dates.arff")
    data = read_dataset(case, "method=auto")
    days = data.points.to_array()[:, [data.features.index("d"), data.features.index("e")]]
    assert days.astype("datetime64[D]").astype(str).tolist() == [
        ["2019-12-31", "2020-01-01"],
        ["2020-01-01", "2020-02-01"],
    ]
    assert fit_table(case).recipe.dates == ["d", "e"]


def test_a_declared_value_and_a_missing_one_are_scored():
    model = fit_table(load_case("declared-train.arff"))
    assert model.categories == {"colour": ["blue", "green", "red"]}
    assert len(predict_table(model, load_case("declared-test.arff"))["labels"]) == 3


def test_a_numeric_attribute_is_no_code_and_declared_classes_stay_apart():
    upload = make_arff_upload("@attribute zip numeric", "@attribute class {NA,Na}", "@data", "10001,NA", "90210,Na")
    data = read_dataset(upload)
    assert (data.features, get_labels(data)) == (["zip"], ["NA", "Na"])


def test_an_undeclared_value_is_rejected():
    upload = make_arff_upload("@attribute a {x,y}", "@attribute class {p,n}", "@data", "x,p", "w,n")
    assert_rejected(upload, "", "Line 6 has 'w' for 'a', which is declared with the values 'x', 'y'")


@pytest.mark.parametrize("declared_type", ["numeric", "{0,1}"])
def test_sparse_rows_stay_sparse(declared_type):
    width = 30_000
    columns = np.random.default_rng(0).integers(0, width // 2, (20_000, 2)) + np.array([0, width // 2])
    attributes = [f"@attribute w{column} {declared_type}" for column in range(width)]
    rows = [f"{{{low} 1, {high} 1, {width} {'pn'[low % 2]}}}" for low, high in columns.tolist()]
    data = read_dataset(make_arff_upload(*attributes, "@attribute class {p,n}", "@data", *rows))
    assert data.points.shape == (20_000, width)
    assert data.points.to_sparse().indices.tolist() == columns.ravel().tolist()
