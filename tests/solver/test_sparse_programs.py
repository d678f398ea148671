"""Sparse data gets the same results as its dense copy, by its own steps and in little memory."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from linsep import operations
from linsep.points import DensePoints, SparsePoints, interface
from linsep.runtime.deadline import Deadline
from linsep.schemas.options import FitOptions, SeparabilityOptions
from linsep.solver import Hyperplane, SingletonPresolve
from tests.inputs import Input, generate_input, generate_text_input


@pytest.fixture
def lower_sparse_thresholds(monkeypatch):
    monkeypatch.setattr(interface, "_FEW_CELLS", 0)
    monkeypatch.setattr(interface, "_CELLS_PER_VALUE", 2)
    monkeypatch.setattr("linsep.solver.hinge.columns.SPARSE_BATCH_SIZE", 40)


def add_conflicting_rows(case, count=4):
    rows = np.append(np.arange(len(case.labels)), np.arange(count))
    return Input(case.name, case.points[rows], np.append(case.labels, 1 - case.labels[:count]))


def add_offset_column(case):
    year = 2000 + np.arange(len(case.labels))[:, None] % 7
    return replace(case, points=sparse.hstack([case.points, year], format="csr"))


KINDS = {
    "separable": lambda seed: generate_text_input(120, 600, 8, seed),
    "offset": lambda seed: add_offset_column(generate_text_input(120, 600, 8, seed)),
    "conflicts": lambda seed: add_conflicting_rows(generate_text_input(120, 600, 8, seed)),
    "few words": lambda seed: generate_text_input(400, 70, 5, seed),
}


def run_sparse_and_dense(operation, case, options):
    representations = SparsePoints(case.points), DensePoints(case.points.toarray())
    return [operation(replace(case.to_dataset(), points=points), options, Deadline(60)) for points in representations]


@pytest.mark.usefixtures("lower_sparse_thresholds")
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "options", [{}, {"penalty": 0.02}, {"method": "perceptron", "standardize": False}, {"intercept": False}], ids=str
)
@pytest.mark.parametrize("kind", KINDS)
def test_the_same_verdict_optimum_and_hyperplane(kind, options, seed):
    actual, expected = run_sparse_and_dense(operations.fit_model, KINDS[kind](seed), FitOptions(**options))
    assert actual.separable is expected.separable is not None
    assert actual.objective == pytest.approx(expected.objective, rel=1e-7, abs=1e-7)
    size = np.abs(expected.hyperplane.a).max()
    assert actual.hyperplane.a == pytest.approx(expected.hyperplane.a, abs=1e-6 * size)


@pytest.mark.usefixtures("lower_sparse_thresholds")
@pytest.mark.parametrize("method", ["artificial", "gap"])
def test_the_same_optimum_of_the_minimax_programs(method):
    actual, expected = run_sparse_and_dense(operations.fit_model, KINDS["separable"](0), FitOptions(method=method))
    assert actual.separable
    assert actual.objective == pytest.approx(expected.objective, rel=1e-7)


@pytest.mark.usefixtures("lower_sparse_thresholds")
@pytest.mark.parametrize(("rows", "words"), [(30, 60), (60, 25), (200, 12)])
def test_the_same_kind_of_separation(rows, words):
    case = add_conflicting_rows(generate_text_input(rows, words, 3))
    actual, expected = run_sparse_and_dense(
        operations.analyze_separability, replace(case, points=case.points.sign()), SeparabilityOptions()
    )
    assert (actual.separation, actual.boundary_rows) == (expected.separation, expected.boundary_rows)


@pytest.mark.usefixtures("lower_sparse_thresholds")
def test_a_band_of_sparse_rows():
    case = generate_input("one-hot", 6000, 80)
    actual, expected = run_sparse_and_dense(
        operations.fit_model, replace(case, points=sparse.csr_array(case.points)), FitOptions()
    )
    assert actual.hyperplane.a == pytest.approx(expected.hyperplane.a, abs=1e-6)
    outcomes = {step.name: step.outcome for step in actual.solver}
    assert (outcomes["newton-band"], outcomes["highs-working-set"], outcomes["proof-from-incumbent"]) == ("done",) * 3


def test_nearly_proportional_columns_need_no_fallback_under_a_penalty():
    """The last column is 0.7 times the first, rounded to six decimals."""
    case = generate_text_input(300, 12, 4)
    points = np.column_stack([case.points.toarray(), 0.7 * case.points[:, :1].toarray()]).round(6)
    model = operations.fit_model(replace(case, points=points).to_dataset(), FitOptions(penalty=0.01), Deadline())
    assert "dual-simplex" not in {step.name for step in model.solver}
    assert "not-optimal" not in {note.code for note in model.notes}


@pytest.mark.parametrize("seed", range(5))
def test_postsolve_gives_removed_rows_their_margins_and_preserves_the_scores_of_the_core(seed):
    case = add_conflicting_rows(generate_text_input(300, 400, 6, seed))
    points = SparsePoints(case.points)
    signs = 2.0 * case.labels - 1
    margins = np.full(len(case.labels), 3.0)
    presolve = SingletonPresolve.from_points(points, signs)
    assert len(presolve.passes) > 1
    start = np.zeros(points.feature_count)
    start[points.take_rows(presolve.core).drop_empty_columns()[0]] = 1
    a, b = presolve.postsolve_hyperplane(Hyperplane(start, 0.5), points, signs, margins)
    assert np.delete(signs * (points @ a - b), presolve.core).min() >= 3
    assert ((points @ a)[presolve.core] == (points @ start)[presolve.core]).all()


@pytest.mark.parametrize("conflicts", [0, 3])
def test_text_is_never_densified(conflicts):
    """The dense matrix would take 1.6 GB."""
    data = add_conflicting_rows(generate_text_input(2000, 100_000, 20), conflicts).to_dataset()
    tracemalloc.start()
    try:
        model = operations.fit_model(data, FitOptions(), Deadline(60))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert model.separable is not bool(conflicts)
    assert peak < 100e6
    names = {step.name for step in model.solver}
    assert {"singleton-presolve", "least-norm" if conflicts else "augmented-lagrangian"} <= names
    assert names.isdisjoint({"interior-point", "column-generation", "proof-from-unregularized-optimum"})
    assert all(step.outcome == "done" for step in model.solver)
