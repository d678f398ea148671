"""`linsep verify` accepts the documents of the service, and rejects edited ones."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tests.calls import SQUARE, encode_npy, make_overlapping_table
from tests.verification.documents import BAD_USAGE, NOTHING_TO_CHECK, PROVED, REJECTED, edit_document, to_bytes

CROSSED = {"H": [[0, 0], [4, 4], [9, 9]], "M": [[0, 4], [1, 0], [-5, 7]]}
THREE_CLASSES = {"points": [[0], [1], [3], [5], [4], [6]], "labels": ["a", "a", "b", "b", "c", "c"]}
# Only both features together separate these.
SELECTED = {"H": [[0, 1], [2, 3], [3, 4]], "M": [[1, 0], [3, 2], [4, 3]], "max_features": 1}
PENALIZED = SQUARE | {"penalty": 100}
INCOMPLETE_TABLE = (
    b"id,kind,size,colour\nr1,no,,red\nr2,no,1,red\nr3,yes,2,red\nr4,yes,1,\nr5,no,3,red\nr6,yes,9,blue\n"
)
DROP_QUERY = "?label=kind&ignore=id&categorical=auto&missing=drop"


@pytest.mark.parametrize(
    ("data", "route", "expected_text"),
    [
        (SQUARE, "/fit", "are linearly separable on 2 features"),
        (SQUARE, "/fit?method=gap&positive=M", "of the served hyperplane"),
        (PENALIZED, "/fit", "With a penalty it need not"),
        (CROSSED, "/fit", "are not linearly separable"),
        (CROSSED, "/separability", "quasi-completely"),
        (THREE_CLASSES, "/fit", "Some pair of classes is not"),
        (THREE_CLASSES, "/separability", "All 3 pairs"),
        (SELECTED, "/fit", "not linearly separable on 1 selected feature"),
        (SQUARE | {"max_features": 1}, "/fit", "separable on 1 selected feature: 'x2'"),
        (INCOMPLETE_TABLE, "/fit" + DROP_QUERY, "4 complete rows"),
        (INCOMPLETE_TABLE, "/separability" + DROP_QUERY, "labels in column 'kind'"),
        (encode_npy(make_overlapping_table(300, 12)), "/fit", "300 rows"),
        (pd.DataFrame({"y": [True, False], "x": [1, 2]}).to_parquet(), "/fit?label=y", "true against false"),
        (b"+1 1:5\n-1 2:5\n", "/fit", "1 against -1"),
        ({"H": [[0.1, 0.3], [0.3, 0.9]], "M": [[0.2, 0.6]]}, "/fit", "are not"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_true_verdicts_are_proved(post_data, run_verify, data, route, expected_text):
    assert expected_text in run_verify(post_data(data, route), data, PROVED)


@pytest.mark.parametrize("seed", range(12))
def test_rounding_errors_of_badly_scaled_data_are_accepted(post_data, run_verify, seed):
    random = np.random.default_rng(seed)
    points = random.integers(-3, 4, size=(int(random.integers(6, 30)), 3)) * 10.0 ** random.integers(-9, 9, size=3)
    points += np.abs(points).max(axis=0) * 10.0 ** random.integers(-2, 7, size=3)
    data = encode_npy(np.column_stack([points, np.arange(len(points)) % (2 + seed % 2)]))
    run_verify(post_data(data), data, PROVED)


FORGED_HYPERPLANE = {"kind": "separating-plane", "a": [1.0, -1.0], "b": 0.0}
FORGED_WITNESS = {"kind": "common-point", "rows": [0, 2], "weights": [1.0, 1.0], "point": [0.0, 0.0]}


@pytest.mark.parametrize(
    ("data", "changes", "expected_text"),
    [
        (SQUARE, {"separable": False}, "but the certificate is a separating-plane"),
        (SQUARE, {"separable": None}, "separable is null"),
        (SQUARE, {"separable": "yes"}, "no such document"),
        (SQUARE, {"certificate": None}, "certificate is missing"),
        (SQUARE, {"separable": False, "certificate": FORGED_WITNESS}, "do not determine a common point"),
        (SQUARE, {"certificate.b": -2.0}, "own side of the certificate's hyperplane"),
        (SQUARE, {"certificate.a": [0.0, 0.0], "certificate.b": 0.0}, "own side"),
        (SQUARE, {"certificate.a": [-1.0]}, "1 coefficients; expected 2"),
        (SQUARE, {"hyperplane.b": 5.0}, "baseline is not"),
        (SQUARE, {"hyperplane.b": 5.0, "baseline": -5.0}, "own side of the served hyperplane"),
        (SQUARE, {"hyperplane.b": -1.000001, "baseline": 1.000001}, "margin is"),
        (SQUARE, {"hyperplane": None, "effects": None}, "hyperplane is missing"),
        (SQUARE, {"positive": "M"}, "own side"),
        (SQUARE, {"positive": "X"}, "positive is not"),
        (SQUARE, {"classes": ["H", "H"]}, "classes is not"),
        (SQUARE, {"features": ["x1", "x1"]}, "twice"),
        (SQUARE, {"categories": {"x1": ["0"]}}, "categories"),
        (SQUARE, {"selected": ["x1"]}, "not in selected"),
        (SQUARE, {"selected": ["x3"]}, "selected is not"),
        (SQUARE, {"training": None}, "no record"),
        (PENALIZED, {"penalty": None}, "served hyperplane"),
        (CROSSED, {"separable": True}, "but the certificate is a common-point"),
        (CROSSED, {"separable": True, "certificate": FORGED_HYPERPLANE}, "own side"),
        (CROSSED, {"certificate.rows": [0, 2, 3, 5]}, "do not determine"),
        (CROSSED, {"certificate.rows": [0, 1, 2]}, "do not determine"),
        (CROSSED, {"certificate.rows": []}, "no rows"),
        (CROSSED, {"certificate.rows": lambda rows: [*rows, rows[0]]}, "twice"),
        (CROSSED, {"certificate.rows.0": 6}, "names row 6"),
        (CROSSED, {"certificate.rows.0": -1}, "names row -1"),
        (CROSSED, {"certificate.rows.0": 10**30}, "names row 1000"),
        (CROSSED, {"certificate.weights.0": lambda weight: weight + 1e-8}, "weights are not"),
        (CROSSED, {"certificate.weights": lambda weights: [1e308] * len(weights)}, "weights are not"),
        (CROSSED, {"certificate.weights": [1.0]}, "one weight for each"),
        (CROSSED, {"certificate.point.1": lambda value: value + 1e-10}, "point is not"),
        (CROSSED, {"certificate.point": []}, "point is not"),
        (CROSSED, {"hyperplane.b": 1e6, "baseline": -1e6}, "training.errors"),
        (CROSSED, {"margin": 1.0}, "margin is 1.0; expected null"),
        (SELECTED, {"selected": None}, "do not determine"),
        (THREE_CLASSES, {"separable": True}, "the pairs give false"),
        (THREE_CLASSES, {"pairs": lambda pairs: pairs[:2], "separable": True}, "no entry for 'b' and 'c'"),
        (THREE_CLASSES, {"pairs": lambda pairs: [*pairs, pairs[0]]}, "pairs has 4 entries; expected 3"),
        (THREE_CLASSES, {"certificate": FORGED_HYPERPLANE}, "only pairs"),
        (THREE_CLASSES, {"pairs.1.certificate.b": 1e6}, "'c' against 'a': row"),
        (THREE_CLASSES, {"pairs.2.certificate.rows.0": 0}, "not a row of these two classes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_changed_model_is_rejected(post_data, run_verify, data, changes, expected_text):
    assert expected_text in run_verify(edit_document(post_data(data), changes), data, REJECTED)


def test_a_changed_kind_of_separation_is_rejected(post_data, run_verify):
    assert "separation is" in run_verify(
        post_data(CROSSED, "/separability") | {"separation": "complete"}, CROSSED, REJECTED
    )


@pytest.mark.parametrize(
    ("data", "changes", "expected_text"),
    [
        (SQUARE, {"H.1": [1, 1]}, "row 1 is not provably"),
        (SQUARE, {"H.1": [1, 0.5]}, "margin is"),
        (SQUARE, {"H": [[0, 0]]}, "fitted on 4"),
        (SQUARE, {"H": []}, "no row of the class 'H'"),
        (SQUARE, {"H.1": [1, None]}, "missing"),
        (THREE_CLASSES, {"labels.0": "d"}, "does not fit"),
        ({"H": [[0.1, 0.3], [0.3, 0.9]], "M": [[0.2, 0.6]]}, {"M.0.1": 0.6000000000000001}, "do not determine"),
    ],
)
def test_changed_data_is_rejected(post_data, run_verify, data, changes, expected_text):
    assert expected_text in run_verify(post_data(data), edit_document(data, changes), REJECTED)


def test_row_numbers_refer_to_the_input_before_rows_are_dropped(post_data, run_verify):
    answer = post_data(INCOMPLETE_TABLE, "/separability" + DROP_QUERY)
    assert answer["certificate"]["rows"] == [1, 2, 4]
    assert "names row 0" in run_verify(
        edit_document(answer, {"certificate.rows": [0, 1, 2]}), INCOMPLETE_TABLE, REJECTED
    )
    assert "dropped" in run_verify(answer, INCOMPLETE_TABLE.replace(b",9,", b",,"), REJECTED)


def to_format_1(model):
    new = ("format_version", "name", "label", "recipe", "options", "data_sha256", "solver")
    return {name: value for name, value in model.items() if name not in new}


def test_flags_give_the_reading_options_that_format_1_lacks(post_data, run_verify):
    headerless = b"7,0,1.5\n8,1,2.5\n"
    model = to_format_1(post_data(headerless, "/fit?label=2&ignore=1"))
    run_verify(model, headerless, PROVED, "--label", "2", "--ignore", "1", "--no-header")
    two_labels = b"p,q,x\n0,1,5\n1,0,6\n"
    model = to_format_1(post_data(two_labels, "/fit?label=p&ignore=q"))
    assert "--label" in run_verify(model, two_labels, BAD_USAGE)
    run_verify(model, two_labels, PROVED, "--label", "p")
    run_verify(model, two_labels, REJECTED, "--label", "q")
    assert "4 complete rows" in run_verify(
        to_format_1(post_data(INCOMPLETE_TABLE, "/fit" + DROP_QUERY)), INCOMPLETE_TABLE, PROVED
    )


@pytest.mark.parametrize("route", ["/fit", "/separability"])
@pytest.mark.parametrize(
    ("data", "query"),
    [
        (INCOMPLETE_TABLE, "label=kind"),
        (INCOMPLETE_TABLE.replace(b"r3,yes,2,red", b"r3,YES,-9,Red."), "label=kind&missing_values=-9"),
        (INCOMPLETE_TABLE, "label=kind&weights=1,0,1,1,1,2"),
        (b"7,0,1.5\n8,1,2.5\n", "label=2&ignore=1&header=false"),
        (b"p,q,x\n0,1,5\n1,0,6\n", "label=p&ignore=q"),
        (
            b"1;2\nday;x;w;y\n2024-01-01;1.000;1;a\n;2;1;b\n2024-03-01;;0;b\n",
            "skip_lines=1&decimal=comma&weights=w&features=x,day",
        ),
        (b"x,x\n1.5,a\n2.5,b\n", ""),
        (b"1 0:1 2:2\n0 1:5\n", ""),
    ],
)
def test_the_document_says_how_to_read_its_data(post_data, run_verify, route, data, query):
    assert "byte for byte" in run_verify(post_data(data, f"{route}?{query}"), data, PROVED)


def test_the_recipe_is_followed_and_not_trusted(post_data, run_verify):
    model = post_data(INCOMPLETE_TABLE, "/fit?label=kind")
    assert "not data_sha256" in run_verify(model, INCOMPLETE_TABLE + b"\n", PROVED)
    assert "lacks" in run_verify(
        edit_document(model, {"recipe.fills": {}, "effects": None}), INCOMPLETE_TABLE, REJECTED
    )
    separable = b"x,label\n1,a\n,a\n2,a\n8,b\n"
    assert "row 1 is not" in run_verify(
        edit_document(post_data(separable), {"recipe.fills.x": 1e6, "effects": None}), separable, REJECTED
    )
    assert "dropped" in run_verify(
        edit_document(model, {"options.weights": [0, 1, 1, 1, 1, 1]}), INCOMPLETE_TABLE, REJECTED
    )


def test_no_verdict_is_nothing_to_check(post_data, run_verify, http):
    imported = http.post("/models", json=post_data(SQUARE)).json()
    assert "no verdict" in run_verify(imported, SQUARE, NOTHING_TO_CHECK)
    undecided = edit_document(
        post_data(THREE_CLASSES), {"separable": None, "pairs.2.separable": None, "pairs.2.certificate": None}
    )
    report = json.loads(run_verify(undecided, THREE_CLASSES, NOTHING_TO_CHECK, "--json"))
    assert "'c' against 'b': there is no verdict." in report["caveats"]


def test_bad_usage(post_data, run_verify):
    assert "not valid JSON" in run_verify(INCOMPLETE_TABLE, SQUARE, BAD_USAGE)
    assert "not a model" in run_verify(SQUARE, SQUARE, BAD_USAGE)
    assert "empty" in run_verify(post_data(SQUARE), b"", BAD_USAGE)
    assert "delimiter" in run_verify(post_data(SQUARE), SQUARE, BAD_USAGE, "--delimiter", "dash")


def test_verify_imports_neither_the_solver_nor_the_http_client(post_data, tmp_path):
    for name, content in (("model.json", post_data(CROSSED)), ("data.json", CROSSED)):
        (tmp_path / name).write_bytes(to_bytes(content))
    command = [sys.executable, "-X", "importtime", "-m", "linsep", "verify", "model.json", "data.json"]
    imports = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    assert "linsep.proof" in imports
    assert not any(name in imports for name in ("linsep.solver", "linsep.training", "highspy", "httpx"))


def test_verdicts_through_the_origin(post_data, run_verify):
    line = {"H": [[2, 2], [3, 1]], "M": [[1, 1]], "intercept": False}
    document = post_data(line)
    assert document["certificate"]["kind"] == "origin-in-hull"
    assert "not linearly separable through the origin" in run_verify(document, line, PROVED)
    for change in ({"options.intercept": True}, {"certificate.rows": [1, 2]}, {"certificate.weights": [0.5, 0.5]}):
        run_verify(edit_document(document, change), line, REJECTED)
    with_intercept = post_data(line | {"intercept": True})
    run_verify(edit_document(with_intercept, {"options.intercept": False}), line, REJECTED)


def test_weights_whose_sum_overflows_are_rejected(post_data, run_verify):
    data = {"H": [[0, 0], [0.25, 0.25]], "M": [[0, 0.25], [0.25, 0]]}
    forged = edit_document(post_data(data), {"certificate.weights": [1e308] * 4, "certificate.point": [0.25, 0.25]})
    assert "weights are not" in run_verify(forged, data, REJECTED)
