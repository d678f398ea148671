"""Each field of a real document is edited in turn, and `verify` must reject the result or list the field."""

import json
import re
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from linsep import operations
from linsep.request.limits import Limits
from linsep.request.upload import Upload
from linsep.runtime.deadline import Deadline
from linsep.schemas.base import Document
from linsep.schemas.options import FitOptions, SeparabilityOptions
from linsep.tables.reading import open_upload
from linsep.verification import checks, verify
from linsep.verification.coverage import FieldCoverage
from tests.fixtures.make import CASES as FIXTURE_CASES
from tests.hard_inputs import make_hard_input
from tests.ordinary_inputs import make_ordinary_input

FIXTURES = Path(__file__).parents[1] / "fixtures"


def make_table(class_count, noise, raw=False):
    """Return a CSV of 36 rows. `raw` adds a category, a boolean, a date, missing values and a row with no label."""
    random = np.random.default_rng(class_count)
    points = (random.standard_normal((36, 2)) * [1, 20] + [0, 50]).round(2)
    scores = points @ [1, 0.04] + noise * random.standard_normal(36)
    labels = scores.argsort().argsort() * class_count // 36
    lines = ["x,y,w,color,flag,day,label" if raw else "x,y,w,label"]
    for index, ((x, y), label) in enumerate(zip(points.tolist(), labels, strict=True)):
        cells = [x, "" if raw and index % 7 == 0 else y, 1 + index % 3]
        if raw:
            cells += [random.choice(["red", "green", "blue", ""]), random.choice(["true", "false"])]
            cells.append(f"2024-01-{random.integers(10, 29)}")
        lines.append(",".join(map(str, [*cells, "" if raw and index == 5 else "abc"[label]])))
    return "\n".join(lines).encode()


TABLES = {
    "separable": make_table(2, 0),
    "overlapping": make_table(2, 1.5),
    "separable-3": make_table(3, 0),
    "overlapping-3": make_table(3, 1.5),
    "raw": make_table(2, 3, raw=True),
    "raw-3": make_table(3, 3, raw=True),
    "quasi": b"age,ward,died\n50,a,0\n60,a,1\n70,a,0\n55,morgue,1\n65,morgue,1\n",
    "headerless": b"7,0,1.5,4\n8,1,2.5,3\n9,0,3.5,3\n6,1,1,1\n5,0,2,2\n",
    "collinear": b"p,q,r,label\n1,2,5,a\n2,4,3,b\n3,6,4,a\n4,8,6,b\n2,4,7,a\n3,6,1,a\n",
    "cone": b'{"H": [[1, 2], [1, 4]], "M": [[2, 1], [5, 2]]}',
    "json": b'{"H": [[0, 0], [4, 4], [9, 9]], "M": [[0, 4], [1, 0], [-5, 7]]}',
}
QUICK_CASES = [
    ("separable", "fit?ignore=w"),
    ("overlapping", "fit?weights=w&penalty=0.05&increasing=x&positive=b"),
    ("overlapping", "fit?method=perceptron&margins=w&intercept=false"),
    ("separable", "fit?method=artificial&margins=w"),
    ("separable", "fit?method=gap&ignore=w"),
    ("overlapping", "fit?method=fewest-errors&weights=w"),
    ("overlapping", "fit?max_features=1&cv=2&threshold=0.4&positive=b"),
    ("overlapping-3", "fit?ignore=w"),
    ("overlapping-3", "fit?method=logistic&ridge=0.01&weights=w"),
    ("raw", "fit?method=logistic&curves=y&weights=w"),
    ("overlapping", "fit?method=auto&ignore=w"),
    ("overlapping", "fit?method=firth&weights=w"),
    ("quasi", "separability"),
    ("overlapping", "fit?interactions=x:w&increasing=w&positive=b"),
    ("separable-3", "separability?ignore=w"),
]
SLOW_CASES = [
    ("json", "fit"),
    ("collinear", "fit"),
    ("collinear", "fit?method=logistic&ridge=0"),
    ("raw", "fit?method=firth&curves=x&reference=color=red&ignore=day"),
    ("overlapping", "fit?method=firth&degree=2&ignore=w"),
    ("collinear", "separability"),
    ("separable", "fit?method=gap&weights=w"),
    ("json", "separability"),
    ("headerless", "fit?label=2&ignore=1&header=false"),
    ("raw", "fit?weights=w&penalty=0.01"),
    ("raw", "fit?missing=drop&method=perceptron&curves=x&penalty=0.1&decreasing=y&positive=b"),
    ("raw", "separability"),
    ("raw-3", "fit?curves=y&penalty=0.02&probabilities=true"),
    ("raw-3", "fit?method=logistic&curves=x&penalty=auto"),
    ("raw-3", "fit?method=auto"),
    ("raw", "fit?method=logistic&interactions=y:color,flag:day&ridge=0.01&dates=day"),
    ("overlapping-3", "fit?method=auto&interactions=x:w"),
    ("raw-3", "separability?intercept=false"),
    ("cone", "fit?method=gap&intercept=false&standardize=false&positive=M"),
    ("separable", "fit?method=logistic&ridge=0.01&standardize=false"),
    ("separable", "fit?method=auto"),
    ("separable", "fit?penalty=auto"),
    ("separable-3", "fit?method=gap"),
    ("separable-3", "fit?method=artificial&curves=x"),
    ("overlapping", "fit?method=logistic&ridge=0&intercept=false"),
    ("overlapping-3", "fit?method=fewest-errors"),
    ("overlapping-3", "fit?penalty=auto&weights=w"),
    ("overlapping-3", "fit?max_features=1"),
    ("overlapping", "separability?degree=2&ignore=w"),
    ("raw", "fit?degree=2&weights=w&penalty=0.01"),
    ("raw-3", "fit?degree=2&method=logistic&ridge=0.1"),
    ("separable-3", "fit?degree=3&ignore=w"),
]
CASES = [*QUICK_CASES, *(pytest.param(*case, marks=pytest.mark.slow) for case in SLOW_CASES)]

# These fields claim that something exists, and many values make that true: any separating hyperplane is a certificate,
# and an LP can have many optimal solutions. A small edit may give another true document, so a large one must fail.
NON_UNIQUE_FIELDS = (
    "*certificate.a*",
    "*certificate.b",
    "joint_certificate.hyperplanes*",
    "*optimum_certificate.tolerance",
    "*bound_certificate.tree*",
    "*lower_bound",
    "*direction.a*",
    "pairs*.hyperplane.b",
    "pairs*.baseline",
    "*curve.knots*",
    "*table.axes*.knots*",
    "separating_columns*.cut",
)
# A string is replaced by each other value of its enumeration, since an unknown one would fail the schema's validation.
ENUMERATIONS = (
    ("robust", "perceptron", "artificial", "gap", "fewest-errors", "logistic", "firth"),
    ("complete", "quasi-complete", "overlap"),
    ("separating-plane", "common-point", "origin-in-hull"),
    ("exact", "heuristic", "loose"),
    ("none", "pareto"),
    ("+", "-"),
    ("a", "b", "c"),
    ("x", "y", "w"),
    ("red", "green", "blue"),
)


@cache
def create_document(table, request):
    return run_request(TABLES[table], request)


def run_request(content, request):
    """Return the JSON that the service would answer."""
    route, _, query = request.partition("?")
    upload = Upload(content, filename="-", query=[tuple(option.split("=", 1)) for option in query.split("&") if option])
    options_type = FitOptions if route == "fit" else SeparabilityOptions
    run = operations.fit_model if route == "fit" else operations.analyze_separability
    reading = open_upload(upload, options_type, Limits(10**8, 10**8, 10**8, 10**8))
    return run(reading.read_dataset(), reading.options, Deadline()).model_dump_json()


def verify_document(document, table):
    return verify(json.dumps(document).encode(), Upload(TABLES[table], filename="-"))


def iterate_leaves(container, prefix=""):
    """Yield (path, container, key) for each scalar, null and empty collection."""
    for key, value in list(container.items() if isinstance(container, dict) else enumerate(container)):
        path = f"{prefix}[{key}]" if isinstance(key, int) else f"{prefix}.{key}".removeprefix(".")
        if value and isinstance(value, dict | list):
            yield from iterate_leaves(value, path)
        else:
            yield path, container, key


def list_small_edits(value):
    match value:
        case bool():
            return [not value]
        case int():
            return [value + 1]
        case float():
            return [value + 0.02 * max(abs(value), 1), None]
        case str():
            others = [other for values in ENUMERATIONS if value in values for other in values if other != value]
            return others or [value + "z"]
        case list():
            return [[0], ["x"]]
        case dict():
            return [{"x": 1.0}, {"x": "point"}]
    return [0.5, "x"]


def is_listed(path, patterns):
    expressions = (re.escape(pattern).replace(r"\*", r"\d+") + r"($|[.\[])" for pattern in patterns)
    return any(re.match(expression, path) for expression in expressions)


def find_unnoticed_edits(table, request):
    """Return the edits that `verify` neither rejects nor lists."""
    document = json.loads(create_document(table, request))
    baseline = verify_document(document, table)
    assert baseline.outcome == "proved", baseline.conclusion

    def is_noticed(path, container, key, value):
        original = container[key]
        container[key] = value
        report = verify_document(document, table)
        container[key] = original
        return report.outcome == "rejected" or is_listed(path, report.not_checked)

    unnoticed = []
    for path, container, key in iterate_leaves(document):
        # The histogram alone has 200 leaves, and one of each list shows that its field is listed.
        if is_listed(path, baseline.not_checked) and re.search(r"\[[1-9]", path):
            continue
        value = container[key]
        if isinstance(value, int | float) and any(fnmatchcase(path, pattern) for pattern in NON_UNIQUE_FIELDS):
            if not any(is_noticed(path, container, key, value + step) for step in (1000, -1000)):
                unnoticed.append((path, value))
        else:
            edits = list_small_edits(value)
            unnoticed += [(path, edit) for edit in edits if not is_noticed(path, container, key, edit)]
    return unnoticed


@pytest.mark.parametrize(("table", "request_line"), CASES)
def test_each_edited_field_is_rejected_or_listed(table, request_line):
    assert find_unnoticed_edits(table, request_line) == []


@pytest.mark.parametrize(("table", "request_line"), [*QUICK_CASES, *SLOW_CASES])
def test_only_fields_that_need_a_refit_or_are_metadata_are_listed(table, request_line):
    document = json.loads(create_document(table, request_line))
    allowed = {"model_id", "name", "created_at", "solver", "notes", "format_version", "options", "distributions"}
    if "separability" in request_line:
        allowed |= {"objective", "separation", "pairs[*].objective", "pairs[*].separation", "separating_columns"}
        allowed |= {"indeterminate", "pairs[*].indeterminate"}
    if re.search("auto|cv=|probabilities|logistic", request_line):
        allowed |= {"cross_validation"}
    if re.search("threshold|probabilities", request_line):
        allowed |= {"calibration", "pairs[*].calibration"}
    if "max_features" in request_line:
        allowed |= {"search"}
    if "method=auto" in request_line:
        # With a ridge for each column, the document has no objective to check the scores against.
        allowed |= {"method", "objective", "hyperplane", "baseline", "effects", "class_scores"}
    if "interactions" in request_line and re.search("ridge|auto", request_line):
        # The regularization was of the coefficients before the tables' marginals moved to the curves.
        allowed |= {"objective", "ridge", "hyperplane", "baseline", "effects"}
    not_checked = verify_document(document, table).not_checked
    assert [path for path in not_checked if not is_listed(re.sub(r"\*", "0", path), allowed)] == []
    assert len(not_checked) <= 20


def test_the_edits_expose_a_field_that_is_marked_without_a_check(monkeypatch):
    def mark_without_check(document, _data, coverage):
        coverage.mark(document.recipe, "means")
        return []

    monkeypatch.setattr(checks, "check_means", mark_without_check)
    assert {path for path, _ in find_unnoticed_edits("json", "separability")} == {"recipe.means[0]", "recipe.means[1]"}


class Item(Document):
    known: int = 0
    added_later: int = 0


class Container(Document):
    items: list[Item]
    single: Item
    absent: int | None = None


def test_unmarked_fields_are_listed_by_their_shortest_paths():
    item = {"known": 1, "added_later": 2}
    document = Container.model_validate({"items": [item] * 3, "single": item})
    coverage = FieldCoverage(document)
    assert coverage.list_unchecked() == ["items", "single"]
    coverage.mark(document, "items", "single")
    assert coverage.list_unchecked() == ["items", "single"]
    for owner in (document.items[0], document.items[2], document.single):
        coverage.mark(owner, "known")
    assert coverage.list_unchecked() == ["items[*].added_later", "items[1]", "single.added_later"]


@pytest.mark.parametrize(("table", "request_line"), [case for case in QUICK_CASES if "fit" in case[1]])
def test_a_forged_objective_is_rejected(table, request_line):
    document = json.loads(create_document(table, request_line))
    for part in (document, *document.get("pairs", ())):
        if part["objective"] is not None:
            part["objective"] += 1e-5
            assert "objective is" in verify_document(document, table).conclusion
            part["objective"] -= 1e-5


def test_worst_rows_may_be_ranked_with_or_without_clamping_the_highest_score():
    """Earlier releases ranked by max(0, highest class score) - own score."""
    content = TABLES["overlapping-3"]
    document = json.loads(create_document("overlapping-3", "fit?method=logistic&ridge=0.01&ignore=w"))
    for score in document["class_scores"]:
        score["hyperplane"]["b"] += 100
        score["baseline"] = -score["hyperplane"]["b"]
    rows = [line.split(",") for line in content.decode().splitlines()[1:]]
    points = np.array([row[:2] for row in rows], dtype=float)
    labels = np.array([document["classes"].index(row[-1]) for row in rows])
    hyperplanes = [score["hyperplane"] for score in document["class_scores"]]
    scores = np.column_stack([points @ hyperplane["a"] - hyperplane["b"] for hyperplane in hyperplanes])
    own_scores = scores[np.arange(len(labels)), labels]
    misclassified = np.flatnonzero(scores.argmax(axis=1) != labels)

    def verify_ranking(deficits):
        document["training"]["worst_rows"] = misclassified[np.argsort(-deficits[misclassified])][:10].tolist()
        return verify_document(document, "overlapping-3")

    deficits = scores.max(axis=1) - own_scores
    assert np.argsort(deficits[misclassified]).tolist() != np.argsort(-own_scores[misclassified]).tolist()
    assert verify_ranking(deficits).outcome == verify_ranking(-own_scores).outcome == "proved"
    assert "which is worse" in verify_ranking(-deficits).conclusion


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/*.model.json")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_models_of_earlier_formats_still_verify(path):
    body, _ = FIXTURE_CASES[path.name.removesuffix(".model.json")]
    report = verify(path.read_bytes(), Upload(json.dumps(body).encode()))
    assert report.outcome == "proved", report.conclusion
    assert not {"training", "training.worst_rows", "certificate", "margin"} & set(report.not_checked)


@pytest.mark.parametrize("seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 100))])
def test_rounding_in_ill_conditioned_data_is_not_rejected(seed):
    case = (make_hard_input if seed % 2 else make_ordinary_input)(seed, 6)
    content = json.dumps({"points": case.points.tolist(), "labels": case.labels.tolist()}).encode()
    for request in ("fit", "fit?method=perceptron&penalty=0.01", "fit?method=logistic&ridge=0.01", "separability"):
        report = verify(run_request(content, request).encode(), Upload(content))
        assert report.outcome != "rejected", (request, report.conclusion)
