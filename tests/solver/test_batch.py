"""The pairs of classes that are solved together get the results that each gets on its own."""

from dataclasses import replace

import numpy as np
import pytest

from linsep.schemas.options import FitOptions
from linsep.separability import decide_batch
from linsep.training.analysis.verdicts import build_verdict_pairs
from linsep.training.methods.programs.solving import solve_and_decide
from tests.multiclass_inputs import generate_clusters
from tests.oracles import solve_primal
from tests.solver.problems import create_context
from tests.training.fits import fit, generate_irregular, make_dataset, to_signs


def compare_with_single_pairs(data, **options):
    """Return the verdicts of the pairs that got a result."""
    pairs = build_verdict_pairs(data, FitOptions(**options))
    problems = [pair.problem for pair in pairs]
    results = decide_batch(data.points, [pair.rows for pair in pairs], problems, create_context())
    verdicts = []
    for problem, result in zip(problems, results, strict=True):
        if result is None:
            continue
        optimum, verdict = solve_and_decide(problem, create_context())
        assert result.verdict.separable is verdict.separable
        assert not len(verdict.redundant)
        assert result.optimum.objective == pytest.approx(optimum.objective, rel=1e-8)
        expected_margins = problem.compute_margins(optimum.hyperplane)
        assert problem.compute_margins(result.optimum.hyperplane) == pytest.approx(expected_margins, rel=1e-5, abs=1e-5)
        verdicts.append(verdict.separable)
    return verdicts


@pytest.mark.parametrize("standardize", [True, False])
def test_every_pair_of_ordinary_clusters_is_solved(standardize):
    data = generate_clusters(900, 8, 6).to_dataset()
    data = replace(data, weights=np.random.default_rng(0).uniform(0.5, 3, 900))
    verdicts = compare_with_single_pairs(data, standardize=standardize)
    assert len(verdicts) == 15
    assert set(verdicts) == {True, False}


def test_tied_and_duplicate_rows_do_not_stall_the_simplex_method():
    case = generate_clusters(3000, 6, 5, spread=0.6)
    assert len(compare_with_single_pairs(make_dataset(case.points.round(), case.labels))) >= 5


def compare_irregular_tables(seeds):
    solved_count = 0
    for seed in seeds:
        points, labels = generate_irregular(seed, features=1 + seed % 4)
        labels = np.unique(labels + 2 * (np.arange(len(labels)) % 2), return_inverse=True)[1]
        solved_count += len(compare_with_single_pairs(make_dataset(points, labels)))
    return solved_count


def test_a_sample_of_irregular_tables():
    assert compare_irregular_tables(range(12)) > 5


@pytest.mark.slow
def test_many_irregular_tables():
    assert compare_irregular_tables(range(12, 400)) > 300


def test_a_pair_with_a_dependent_column_is_left_to_the_general_search():
    case = generate_clusters(300, 3, 4)
    points = np.column_stack([case.points, np.where(case.labels < 2, case.points.sum(axis=1), case.points[:, 0] ** 2)])
    assert len(compare_with_single_pairs(make_dataset(points, case.labels))) == 5
    assert [bool(pair.redundant) for pair in fit(points, case.labels).pairs] == [True, *[False] * 5]


def test_the_objectives_are_those_of_the_textbook_program():
    case = generate_clusters(400, 4, 5)
    model = fit(case.points, case.labels)
    assert {step.name for step in model.solver} == {"highs-pair-batch"}
    for pair in model.pairs:
        rows = np.isin(case.labels, [pair.positive, pair.negative])
        expected = solve_primal(case.points[rows], to_signs(case.labels[rows] == pair.positive))
        assert pair.objective == pytest.approx(expected, abs=1e-8)
