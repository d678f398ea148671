"""Each stage of the search for a certificate decides an input that has no verdict without it."""

from dataclasses import dataclass, field

import numpy as np
import pytest

from linsep.separability import stages
from linsep.solver import Outcome
from tests.hard_inputs import make_hard_input
from tests.inputs import Input
from tests.oracles import assert_proved
from tests.rounding_inputs import generate_rounding_input
from tests.training.fits import fit, to_signs

RATIONAL_STAGES = ("proof-in-rationals", "proof-with-rounding-margin")


def make_sum_input(parts, excesses):
    """Return rows (x1, x2, x1 + x2 + excess), which are positive if the excess is."""
    parts = np.array(parts)
    excesses = np.array(excesses)
    return Input("sum", np.column_stack([parts, parts.sum(axis=1) + excesses]), (excesses > 0).astype(np.intp))


@dataclass(frozen=True)
class StageCase:
    data: Input
    separable: bool
    fallbacks: tuple[str, ...] = ()
    """Slower stages that also decide an input this small. They are disabled in both fits."""
    options: dict = field(default_factory=dict)


CASES = {
    "proof-from-incumbent": StageCase(make_hard_input(15, 6), False, RATIONAL_STAGES),
    "proof-from-unregularized-optimum": StageCase(
        make_hard_input(0, 6), True, ("proof-from-maximum-margin", *RATIONAL_STAGES), {"penalty": 10}
    ),
    "proof-in-residual-coordinates": StageCase(
        generate_rounding_input(16), False, ("proof-from-maximum-margin", *RATIONAL_STAGES)
    ),
    "proof-within-rounding": StageCase(generate_rounding_input(2), False),
    "proof-from-maximum-margin": StageCase(
        make_sum_input(1e14 * np.array([[5, 3], [3, 1], [1, 1], [2, 7], [6, 8], [5, 5]]), [0, 2, 0, 1, 0, 2]),
        True,
        RATIONAL_STAGES,
    ),
    "proof-in-rationals": StageCase(make_hard_input(95, 6), False),
    # The maximum-margin hyperplane gives the largest rows less margin than the rounding errors of their scores.
    "proof-with-rounding-margin": StageCase(
        make_sum_input([[3, 5], [4, 5], [7e13, 1e13], [3, 5], [2e14, 8e14], [8e14, 4e14]], [0, 2, 0, 1, 0, 1]), True
    ),
}


@pytest.mark.parametrize("name", stages.STAGES)
def test_there_is_no_verdict_without_the_stage(monkeypatch, name):
    case = CASES[name]
    points = case.data.points
    labels = case.data.labels
    for fallback in case.fallbacks:
        monkeypatch.setitem(stages.STAGES, fallback, lambda _: None)

    model = fit(points, labels, **case.options)
    assert model.separable is case.separable
    assert (name, Outcome.DONE) in [(step.name, step.outcome) for step in model.solver]
    inexact_columns = getattr(model.certificate, "redundant_here", None) or []
    assert bool(inexact_columns) == (name == "proof-within-rounding")
    is_exact = ~np.isin(model.features, inexact_columns)
    assert_proved(model.certificate, points[:, is_exact], to_signs(labels), case.separable)

    monkeypatch.setitem(stages.STAGES, name, lambda _: None)
    assert fit(points, labels, **case.options).separable is None


def test_a_wide_table_of_integers_gets_an_exact_witness():
    # A comparator of 26 bits, whose hulls also nearly meet on rows that are no exact witness.
    case = make_hard_input(1_000_990)
    model = fit(case.points, case.labels)
    assert model.separable is False
    assert not model.certificate.redundant_here
    assert_proved(model.certificate, case.points, to_signs(case.labels), separable=False)
