"""Whatever multipliers it is given, `prove_hinge_bound` returns no more than the exact optimum."""

from fractions import Fraction

import numpy as np
import pytest
from flint import fmpq

from linsep import proof
from linsep.numerics.rationals import to_decimal_fractions
from linsep.points import DensePoints
from tests.qsopt import needs_qsopt, solve_file
from tests.training.fits import compute_margins, fit, to_signs


def make_program(points, signs, costs=1.0, penalty=0.0, directions=0, intercept=True):
    points = np.array(points, dtype=float)
    row_count, feature_count = points.shape
    return proof.HingeProgram(
        DensePoints(points),
        np.array(signs, dtype=float),
        to_decimal_fractions(np.zeros(row_count) + costs),
        to_decimal_fractions(np.ones(row_count)),
        to_decimal_fractions(np.full(feature_count, penalty)),
        np.zeros(feature_count) + directions,
        intercept,
    )


def solve_primal_exactly(program, path):
    """Write the primal for QSopt_ex, with a_k = up_k - down_k and b = high - low."""

    def format_term(coefficient, name):
        return f" {'+-'[bool(coefficient < 0)]} {abs(coefficient)} {name}"

    sides = [
        (f"{name}{k}", k, side)
        for k, direction in enumerate(program.directions)
        for name, side in (("up", 1), ("down", -1))
        if side * direction >= 0
    ]
    lines = ["Minimize", " cost:", *(format_term(cost, f"t{row}") for row, cost in enumerate(program.costs))]
    lines += [*(format_term(program.penalties[k], name) for name, k, _ in sides), "Subject To"]
    for row, (point, sign) in enumerate(zip(program.points.to_fractions(), program.signs.astype(int), strict=True)):
        lines += [f" row{row}: t{row}", *(format_term(point[k] * int(side * sign), name) for name, k, side in sides)]
        lines += [format_term(-sign, "high"), format_term(sign, "low")] if program.intercept else []
        lines.append(" >= 1")
    path.write_text("\n".join([*lines, "End", ""]))
    return solve_file(path)


@needs_qsopt
@pytest.mark.parametrize("seed", range(24))
def test_arbitrary_multipliers_never_give_more_than_the_optimum(tmp_path, seed):
    random = np.random.default_rng(seed)
    points = random.integers(-9, 10, (14, 2)) / 10
    program = make_program(
        np.column_stack([points, points[:, 0]]) if seed % 4 == 0 else points,
        random.permutation(14) % 2 * 2 - 1,
        costs=random.choice([0.5, 1, 3], 14),
        penalty=random.choice([0, 0.3]),
        directions=random.choice([0, 0, 1, -1], 3 if seed % 4 == 0 else 2),
        intercept=seed % 3 > 0,
    )
    optimum = solve_primal_exactly(program, tmp_path / "primal.lp")
    bounds = []
    for _ in range(20):
        a = random.choice([-1.0, 0.0, 1.0], program.points.feature_count)
        bound = proof.prove_hinge_bound(program, random.uniform(-0.2, 1.5, 14).clip(0, 1), a)
        bounds.append(Fraction(str(bound)))
        tight_rows = random.choice(14, 2, replace=False)
        objective = proof.compute_vertex_objective(program, a, 0.5, tight_rows)
        assert objective is None or Fraction(str(objective)) >= optimum
    assert 0 < max(bounds) <= optimum


def test_multipliers_that_balance_only_in_floating_point_prove_nothing():
    """The second feature separates the classes, by less than any tolerance."""
    program = make_program([[0, 0], [0, 1e-300], [1, 0], [1, 1e-300]], [-1, 1, -1, 1])
    assert proof.prove_hinge_bound(program, np.ones(4), np.zeros(2)) == 0
    program = make_program([[0.1, 0.3], [0.3, 0.9], [0.2, 0.6000000000000001]], [-1, -1, 1])
    assert proof.prove_hinge_bound(program, np.array([0.5, 0.5, 1]), np.zeros(2)) == 0


def test_rough_multipliers_of_an_optimal_basis_give_the_exact_optimum():
    program = make_program([[0.1, 0.3], [0.4, 1.2], [0.2, 0.6]], [-1, -1, 1])
    assert proof.prove_hinge_bound(program, np.array([0.67, 0.33, 1]), np.zeros(2)) == 2


def test_multipliers_at_their_upper_bound_are_scaled_down():
    """Balance needs the two classes' sums to be equal, and one cost is larger by 1e-12."""
    program = make_program([[0], [0]], [-1, 1], costs=np.array([1, 1.000000000001]))
    assert proof.prove_hinge_bound(program, np.ones(2), np.zeros(1)) == 2


def test_a_sign_constraint_relaxes_one_side_only():
    def prove(direction):
        return proof.prove_hinge_bound(make_program([[0], [1]], [-1, 1], directions=direction), np.ones(2), np.zeros(1))

    assert (prove(-1), prove(0), prove(1)) == (2, 0, 0)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_the_floating_point_bound_is_just_below_the_exact_one(seed, intercept):
    random = np.random.default_rng(seed)
    points = random.normal(size=(2500, 3)) * 10.0 ** random.integers(-3, 4, 3)
    labels = (points[:, 0] / points[:, 0].std() + random.normal(size=2500) > 0).astype(int)
    model = fit(points, labels, method="perceptron", intercept=intercept)
    fractions = (compute_margins(model, points, labels) < 1).astype(float)
    fractions[model.optimum_certificate.rows] = model.optimum_certificate.multipliers
    program = make_program(points, to_signs(labels), intercept=intercept)
    a = np.array(model.hyperplane.a)
    exact = Fraction(str(proof.prove_hinge_bound(program, fractions, a)))
    assert exact * (1 - 1e-11) < proof.enclose_hinge_bound(program, fractions, a, model.hyperplane.b) <= exact

    # With a wrong hyperplane the bound is weaker. With a wrong row at its bound, the basis may become infeasible.
    assert proof.enclose_hinge_bound(program, fractions, 2 * a, 1.0) < exact
    for row in np.flatnonzero(fractions == 0)[:20]:
        forged = np.where(np.arange(2500) == row, 1, fractions)
        assert (proof.enclose_hinge_bound(program, forged, a, model.hyperplane.b) or 0) <= exact


def test_the_floating_point_bound_needs_multipliers_within_their_bounds():
    """The first row is not between the others, so only a negative multiplier could balance it."""
    fractions = np.array([1, 0.5, 0.5])
    assert proof.enclose_hinge_bound(make_program([[3], [0], [2]], [1, -1, -1]), fractions, np.zeros(1), 1.0) is None
    program = make_program([[1], [0], [2]], [1, -1, -1], costs=np.array([1, 1, 0.4]))
    assert proof.enclose_hinge_bound(program, fractions, np.zeros(1), 1.0) is None
    program = make_program([[1], [0], [2]], [1, -1, -1])
    assert proof.enclose_hinge_bound(program, fractions, np.zeros(1), 1.0) == pytest.approx(2)


def test_the_bound_of_the_gap_program():
    """The classes are 3 apart along a feature whose coefficient is at most 1 / 2."""
    points = DensePoints(np.array([[1.0], [4.0], [9.0]]))
    signs = np.array([-1.0, 1, 1])
    assert proof.prove_gap_bound(points, signs, np.array([1.0, 1, 0]), np.array([2.0]), True) == fmpq(-3, 2)
    assert proof.prove_gap_bound(points, signs, np.array([0.1, 7, 7]), np.array([2.0]), True) == fmpq(-11, 4)
