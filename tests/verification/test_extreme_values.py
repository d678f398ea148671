"""`linsep verify` accepts the models of data with extreme magnitudes or sentinels."""

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.datasets import load_iris

from tests.hard_inputs import make_hard_input
from tests.verification.documents import build_body, create_document, verify_document

IRIS_POINTS, IRIS_LABELS = load_iris(return_X_y=True)
LOGISTIC_L1 = {"method": "logistic", "ridge": 0, "penalty": 0.01, "standardize": False, "intercept": False}
LOGISTIC_L2 = {"method": "logistic", "ridge": 0.001, "standardize": False}
PROGRAMS = [
    {},
    {"penalty": 0.01},
    {"penalty": 0.01, "standardize": False},
    {"method": "gap"},
    {"method": "gap", "standardize": False},
    {"curves": ["x1"], "penalty": 0.01},
]
# These are the seeds of the family `sentinel`.
SEEDS = [pytest.param(seed, marks=[] if seed in (52, 68, 204) else [pytest.mark.slow]) for seed in range(4, 300, 8)]


@pytest.mark.parametrize("scale", [1e307, 1e200, 1e-200, 1e-308, 1e-318])
@pytest.mark.parametrize("options", PROGRAMS, ids=str)
def test_a_program_is_accepted_at_any_magnitude(scale, options):
    body = build_body(IRIS_POINTS[:100:4] * scale, IRIS_LABELS[:100:4], **options)
    report = verify_document(create_document(body), body)
    assert report.outcome == "proved", report.conclusion


def test_a_curve_may_have_segments_of_subnormal_width():
    body = build_body(IRIS_POINTS[50::2] * 1e-308, IRIS_LABELS[50::2], curves=["x1"], penalty=0.01)
    assert verify_document(create_document(body), body).outcome == "proved"


@pytest.mark.parametrize("scale", [1e307, 1e200, 1e-200])
def test_the_gradient_is_checked_at_any_magnitude(scale):
    body = build_body(IRIS_POINTS[50:] * scale, IRIS_LABELS[50:], **LOGISTIC_L1)
    report = verify_document(create_document(body), body)
    assert any(finding.startswith("The gradient of the objective is 0") for finding in report.checked), report


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("options", [LOGISTIC_L1, LOGISTIC_L2], ids=["penalty", "ridge"])
def test_a_logistic_model_with_a_sentinel_has_a_gradient_of_zero(seed, options):
    case = make_hard_input(seed, max_features=8)
    body = build_body(case.points, case.labels, **options)
    report = verify_document(create_document(body), body)
    assert any(finding.startswith("The gradient of the objective is 0") for finding in report.checked), report


@pytest.mark.parametrize("sentinel", [1e15, 1e20, 1e38])
def test_a_sentinel_does_not_hide_its_column_from_the_logistic_solver(sentinel):
    """The row with the sentinel has no loss at the optimum of the other rows."""
    points = IRIS_POINTS[50:]
    signs = 2 * IRIS_LABELS[50:] - 3
    body = build_body([*points, [6, 3, 5, sentinel]], [*IRIS_LABELS[50:], 2], **LOGISTIC_L2)

    def compute_objective(w):
        return np.logaddexp(0, -signs * (points @ w[1:] + w[0])).sum() / 101 + 0.001 * w[1:] @ w[1:]

    assert create_document(body)["objective"] == pytest.approx(minimize(compute_objective, np.zeros(5)).fun, rel=1e-5)
