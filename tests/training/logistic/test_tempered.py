"""`method=auto` on sparse data with many classes, against scikit-learn."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from linsep import operations
from linsep.model import Scorer
from linsep.points import make_points
from linsep.runtime.deadline import Deadline
from linsep.schemas.options import FitOptions
from linsep.solver import DualAscent, SolveContext
from linsep.solver.logistic import dual_ascent
from linsep.training.features.design import DesignMatrix
from linsep.training.methods.logistic.fitting import build_logistic_problem
from linsep.training.model_selection.calibration import fit_softmax_slope
from tests.inputs import Input
from tests.multiclass_inputs import generate_topics

TRAINING_ROWS = 1500


def fit_and_predict(points, labels, **options):
    """Return the model of the first TRAINING_ROWS rows, and its probabilities for the others."""
    data = Input("", points[:TRAINING_ROWS], labels[:TRAINING_ROWS]).to_dataset()
    model = operations.fit_model(data, FitOptions(method="auto", **options), Deadline())
    assert "dual-coordinate-ascent" in [step.name for step in model.solver]
    additive_model = Scorer.from_document(model).additive_model
    return model, additive_model.predict(make_points(points[TRAINING_ROWS:])).probabilities


def test_the_frequent_words_of_a_matrix_are_not_fitted_again_as_main_columns():
    random = np.random.default_rng(0)
    labels = random.integers(4, size=TRAINING_ROWS + 100)
    frequent = random.random((len(labels), 8)) < np.where(np.arange(8) % 4 == labels[:, None], 0.7, 0.1)
    rare = sparse.random_array((len(labels), 1500), density=0.002, rng=0) / 10
    model, _ = fit_and_predict(sparse.hstack([sparse.csr_array(frequent * 1.0), rare], format="csr"), labels)
    assert "logistic-evidence" not in [step.name for step in model.solver]


def test_dual_ascent_converges_to_the_ridge_optimum(monkeypatch):
    monkeypatch.setattr(dual_ascent, "RELATIVE_GAP_TOLERANCE", 1e-8)
    monkeypatch.setattr(dual_ascent, "MAX_EPOCHS", 300)
    case = generate_topics(400, 5)
    design = DesignMatrix.from_options(case.to_dataset(), FitOptions(intercept=False, standardize=False))
    solver = DualAscent(build_logistic_problem(design), 400, SolveContext(Deadline()))
    for prior_variance in (1, 4):
        a, b = solver.fit_hyperplanes(prior_variance)
        # The rows have unit norm, so this is the gradient of the objective.
        residuals = softmax(case.points @ a.T, axis=1) - np.eye(5)[case.labels]
        assert np.abs(residuals.T @ case.points + a / prior_variance).max() < 2e-3
        assert not b.any()


def test_the_slope_minimizes_the_log_loss():
    random = np.random.default_rng(0)
    scores = random.standard_normal((3000, 6))
    offsets = random.standard_normal(6)
    for true_slope in (0.3, 1, 5):
        codes = (true_slope * scores + offsets + random.gumbel(size=scores.shape)).argmax(axis=1)

        def compute_loss(slope, codes=codes):
            return -log_softmax(slope * scores + offsets, axis=1)[np.arange(3000), codes].sum()

        slope = fit_softmax_slope(scores, offsets, codes, np.ones(3000), 3000)
        assert slope == pytest.approx(minimize_scalar(compute_loss, bounds=(0, 20)).x, rel=0.01)


def test_it_is_as_good_as_logistic_regression_tuned_on_the_test_rows():
    case = generate_topics(3000, 12)
    _, probabilities = fit_and_predict(case.points, case.labels)
    labels = case.labels[TRAINING_ROWS:]
    peers = [
        LogisticRegression(alpha=alpha)
        .fit(case.points[:TRAINING_ROWS], case.labels[:TRAINING_ROWS])
        .predict_proba(case.points[TRAINING_ROWS:])
        for alpha in (0.3, 0.06, 0.01)
    ]
    assert log_loss(labels, probabilities) < 1.01 * min(log_loss(labels, peer) for peer in peers)
    accuracy = np.mean(probabilities.argmax(axis=1) == labels)
    assert accuracy > max(np.mean(peer.argmax(axis=1) == labels) for peer in peers) - 0.01
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.03)


def test_an_amount_with_a_large_offset_does_not_hide_the_words():
    case = generate_topics(3000, 12)
    amounts = 1e6 + 1e3 * np.random.default_rng(0).standard_normal((3000, 1))
    with_amounts = sparse.hstack([case.points, sparse.csr_array(amounts)], format="csr")
    labels = case.labels[TRAINING_ROWS:]
    losses = [log_loss(labels, fit_and_predict(points, case.labels)[1]) for points in (case.points, with_amounts)]
    assert losses[1] < 1.1 * losses[0]


def test_random_labels_get_the_class_frequencies():
    case = generate_topics(3000, 4)
    frequencies = [0.7, 0.2, 0.07, 0.03]
    labels = np.random.default_rng(0).choice(4, 3000, p=frequencies)
    _, probabilities = fit_and_predict(case.points, labels)
    assert np.abs(probabilities - frequencies).mean() < 0.02
