"""`method=fewest-errors` reports a second optimal set of rows, and never claims that there is none."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linprog
from sklearn.datasets import load_breast_cancer

from tests import brute_force
from tests.training.fits import fit


def get_notes(model):
    return {note.code: note for note in model.notes}


def is_separable_without(points, labels, rows):
    standardized = (points - points.mean(axis=0)) / np.where(points.std(axis=0) > 0, points.std(axis=0), 1)
    G = np.column_stack([standardized, np.ones(len(points))]) * (2.0 * labels - 1)[:, None]
    G = np.delete(G, rows, axis=0)
    return linprog(np.zeros(G.shape[1]), A_ub=-G, b_ub=-np.ones(len(G)), bounds=(None, None)).status == 0


@pytest.mark.parametrize("seed", range(24))
def test_an_alternative_is_reported_exactly_when_brute_force_finds_one(seed):
    points, signs, _ = brute_force.make_small_input(seed)
    weights = np.random.default_rng(seed).integers(1, 2 + seed % 2 * 3, len(signs)).astype(float)
    model = fit(points, signs > 0, weights, method="fewest-errors")
    # With a surcharge on each row in given_up, only another optimal set can cost less than given_up.
    surcharged = 100 * weights + np.isin(np.arange(len(signs)), model.given_up)
    has_alternative = brute_force.find_fewest_errors(points, signs, surcharged) < Fraction(
        surcharged[model.given_up].sum()
    )
    note = get_notes(model).get("given-up-not-unique")
    assert (note is not None) == has_alternative
    if note:
        assert note.rows != model.given_up
        assert weights[note.rows].sum() == model.objective
        assert is_separable_without(points, signs > 0, note.rows)


@pytest.mark.parametrize("seed", [2, 5])
def test_flipped_labels_of_wdbc_have_an_equally_good_set(seed):
    points, labels = load_breast_cancer(return_X_y=True)
    labels[np.random.default_rng(seed).choice(len(labels), 5, replace=False)] ^= 1
    model = fit(points, labels, method="fewest-errors")
    alternative = get_notes(model)["given-up-not-unique"].rows
    assert alternative != model.given_up
    assert len(alternative) == len(model.given_up)
    assert is_separable_without(points, labels, alternative)
    for row in model.given_up:
        assert not is_separable_without(points, labels, [other for other in model.given_up if other != row])


def test_uniqueness_is_not_claimed_when_no_alternative_is_found():
    notes = get_notes(fit([[0], [1], [2], [3], [4], [5], [6]], [1, 0, 0, 0, 1, 1, 1], method="fewest-errors"))
    assert "given-up-not-unique" not in notes
    assert "may exist" in notes["optimal"].message


def test_the_bound_uses_a_column_that_differs_little_from_another(http):
    table = (Path(__file__).parents[1] / "cases" / "julian.csv").read_bytes()
    model = http.post("/fit", params={"method": "fewest-errors"}, files={"file": table}).json()
    assert model["lower_bound"] == model["objective"] == 0
