"""`method=firth` against firthmodels, closed forms and simulation."""

import warnings

import numpy as np
import pytest
from firthmodels import FirthLogisticRegression
from scipy import sparse
from scipy.special import expit, logit
from scipy.stats import chi2

from linsep import operations
from linsep.errors import InvalidData, InvalidOption, TimeLimit, TooLarge
from linsep.estimator import LinsepClassifier
from linsep.runtime.deadline import Deadline
from linsep.schemas.options import FitOptions
from linsep.solver.logistic import inference, penalized_likelihood
from tests.training.fits import fit, get_note_codes, make_dataset, predict
from tests.training.logistic.regression_tables import fit_csv, generate_table, get_table

TOLERANCE = 1e-4
TWO_BY_TWO = b"exposed,n,label\n0,12,0\n0,5,1\n1,7,1\n"


def fit_firthmodels(design, labels, counts):
    """Return its table, with NaN where it did not converge."""
    with warnings.catch_warnings(action="ignore"):
        options = {"backend": "numpy", "fit_intercept": False, "max_iter": 300, "gtol": 1e-6, "xtol": 1e-5}
        peer = FirthLogisticRegression(**options).fit(design, labels, counts).lrt()
        try:
            ends = peer.conf_int(method="pl", tol=1e-6, max_iter=300)
        except np.linalg.LinAlgError:
            ends = np.full((design.shape[1], 2), np.nan)
    return np.column_stack([peer.coef_, peer.bse_, peer.lrt_pvalues_, ends])


def evaluate_likelihood(design, labels, counts, coefficients):
    """Return the penalized log-likelihood, and its gradient in units of the standard errors."""
    scores = design @ coefficients
    Q, R = np.linalg.qr(design * np.sqrt(counts * expit(scores) * expit(-scores))[:, None])
    value = counts @ (labels * scores - np.logaddexp(0, scores)) + np.log(np.abs(R.diagonal())).sum()
    residuals = counts * (labels - expit(scores)) + np.vecdot(Q, Q) * (0.5 - expit(scores))
    return value, residuals @ design / np.linalg.norm(R, axis=0)


def compare_with_firthmodels(seed, monkeypatch):
    """Return whether the tables agree. Where they do not, assert that this one solves the same equations.

    Near complete separation those have several solutions, and the two programs can reach different ones.
    """
    table = generate_table(seed, is_separated=True)
    design = table.build_design()
    end_points = []
    summarize_profiles = inference._summarize_profiles

    def record_end_points(likelihood, basis, optimum, profiles):
        coefficients = basis.units * (profiles.w[: 2 * basis.dimension] @ basis.contrasts.T)
        end_points[:] = np.roll(coefficients.reshape(2, basis.dimension, -1), 1, axis=(1, 2)).reshape(
            coefficients.shape
        )
        return summarize_profiles(likelihood, basis, optimum, profiles)

    with monkeypatch.context() as patch:
        patch.setattr(inference, "_summarize_profiles", record_end_points)
        model = fit_csv(table.to_csv(), method="firth", weights="n")
    actual = get_table(model)
    assert list(actual.index) == list(design)
    assert "separation" in get_note_codes(model)
    assert actual.notna().all(axis=None)

    arguments = (design.to_numpy(), table.labels, table.counts)
    maximum, gradient = evaluate_likelihood(*arguments, actual["estimate"].to_numpy())
    assert np.abs(gradient).max() < 1e-6
    assert model.objective == pytest.approx(-maximum / table.counts.sum())
    for search, point in enumerate(end_points):
        side, index = divmod(search, len(actual))
        value, gradient = evaluate_likelihood(*arguments, point)
        assert point[index] == pytest.approx(actual[["low", "high"]].iloc[index, side])
        assert 2 * (maximum - value) == pytest.approx(chi2.ppf(0.95, 1), abs=TOLERANCE)
        assert np.abs(np.delete(gradient, index)).max() < 1e-2

    expected = fit_firthmodels(*arguments)
    assert maximum > evaluate_likelihood(*arguments, expected[:, 0])[0] - 1e-8
    agrees = not (np.abs(actual.to_numpy() - expected) > TOLERANCE).any()
    log_loss = table.counts @ np.logaddexp(0, (1 - 2 * table.labels) * (design @ actual["estimate"]))
    assert agrees or log_loss < 3 * len(actual), "The rows are far from complete separation."
    return agrees


@pytest.mark.parametrize("seed", [1, 2, 3, 4, 7, 8, 10])
def test_a_sample_of_tables_agrees_with_firthmodels(seed, monkeypatch):
    assert compare_with_firthmodels(seed, monkeypatch)


@pytest.mark.slow
def test_200_tables_agree_with_firthmodels_or_solve_the_same_equations(monkeypatch):
    differing = [seed for seed in range(200) if not compare_with_firthmodels(seed, monkeypatch)]
    print(f"{len(differing)} of 200 tables differ: {differing}")
    assert len(differing) <= 30


def measure_coverage(sample_count, row_count, truth):
    """Return each interval's coverage, and the fraction of the samples that are separated."""
    random = np.random.default_rng(row_count)
    covers = []
    separations = []
    while len(covers) < sample_count:
        points = np.column_stack(
            [random.random(row_count) < 0.3, random.random(row_count) < 0.5, random.standard_normal(row_count)]
        )
        labels = random.random(row_count) < expit(truth[0] + points @ truth[1:])
        if 0 < labels.sum() < row_count and points[:, 0].any():
            model = fit(points, labels, method="firth")
            covers.append([row.low <= value <= row.high for row, value in zip(model.coefficients, truth, strict=True)])
            separations.append("separation" in get_note_codes(model))
    return np.mean(covers, axis=0), np.mean(separations)


@pytest.mark.parametrize(
    ("sample_count", "row_count", "tolerance"),
    [(100, 30, 0.07), *(pytest.param(1500, row_count, 0.03, marks=pytest.mark.slow) for row_count in (25, 50))],
)
def test_the_intervals_cover_about_95_percent_on_small_separated_samples(sample_count, row_count, tolerance):
    coverage, separated_fraction = measure_coverage(sample_count, row_count, np.array([-0.5, 2.8, 0.7, 1]))
    print(f"{row_count} rows: coverage {coverage.round(3)}, {separated_fraction:.0%} separated")
    assert separated_fraction > 0.2
    assert coverage == pytest.approx(0.95, abs=tolerance)


@pytest.mark.parametrize("scale", [1, 10**9])
def test_a_saturated_model_adds_one_half_to_each_cell(scale):
    counts = np.array([12.0, 5, 7]) * scale
    model = fit([[0], [0], [1]], [0, 1, 1], counts, method="firth")
    probabilities = np.array([(counts[1] + 0.5) / (counts[0] + counts[1] + 1), (counts[2] + 0.5) / (counts[2] + 1)])
    intercept, slope = model.coefficients
    assert intercept.estimate == pytest.approx(logit(probabilities[0]), abs=1e-7)
    assert intercept.estimate + slope.estimate == pytest.approx(np.log(2 * counts[2] + 1), abs=1e-4)
    assert slope.low < slope.estimate < slope.high
    np.testing.assert_allclose(predict(model, [[0], [1]]).probabilities, probabilities)


def test_counts_are_repeated_rows():
    table = generate_table(3, is_separated=True)
    repeated = table.frame.loc[table.frame.index.repeat(table.frame["n"])].sample(frac=1, random_state=0)
    expected = get_table(fit_csv(repeated.to_csv(index=False).encode(), method="firth", ignore="n"))
    np.testing.assert_allclose(get_table(fit_csv(table.to_csv(), method="firth", weights="n")), expected, atol=1e-9)


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_the_unit_of_a_column_scales_its_row_and_no_other(scale):
    random = np.random.default_rng(0)
    points = random.standard_normal((40, 2))
    labels = points.sum(axis=1) + random.logistic(size=40) > 0
    expected = get_table(fit(points, labels, method="firth"))
    expected.loc["x1", ["estimate", "standard_error", "low", "high"]] /= scale
    np.testing.assert_allclose(get_table(fit(points * [scale, 1], labels, method="firth")), expected, rtol=1e-6)


def test_more_features_than_rows_are_aliased():
    model = fit(np.random.default_rng(0).standard_normal((6, 9)), [0, 1] * 3, method="firth")
    assert [row.estimate is None for row in model.coefficients] == [False] * 6 + [True] * 4


def test_sparse_rows_and_cross_validation():
    points = sparse.random_array((300, 12), density=0.2, rng=0, format="csr")
    labels = np.random.default_rng(0).random(300) < expit(4 * points.toarray()[:, 0] - 0.5)
    classifier = LinsepClassifier(method="firth", cv=3).fit(points, labels)
    expected = FirthLogisticRegression(backend="numpy", gtol=1e-7, xtol=1e-7).fit(points.toarray(), labels)
    np.testing.assert_allclose(classifier.predict_proba(points), expected.predict_proba(points.toarray()), atol=1e-6)
    assert 0 < classifier.model_["cross_validation"]["log_loss"] < 1


def test_a_profile_that_does_not_converge_is_null_with_a_note(monkeypatch):
    search_profiles = inference._search_profiles

    def search_profiles_briefly(*arguments):
        monkeypatch.setattr(penalized_likelihood, "MAX_SEARCH_ITERATIONS", 1)
        return search_profiles(*arguments)

    monkeypatch.setattr(inference, "_search_profiles", search_profiles_briefly)
    model = fit_csv(TWO_BY_TWO, method="firth", weights="n")
    assert [(row.low, row.high) for row in model.coefficients] == [(None, None)] * 2
    assert "inference-incomplete" in get_note_codes(model)


def test_what_it_cannot_fit_is_refused():
    with pytest.raises(InvalidOption, match="two classes; the data has 3") as raised:
        fit([[0], [1], [2]], [0, 1, 2], method="firth")
    assert fit([[0], [1], [2]] * 2, [0, 1, 2] * 2, **raised.value.fixes[0]).method == "logistic"
    with pytest.raises(TooLarge, match="at most 1,000 features"):
        fit(np.eye(4, 1001), [0, 1, 0, 1], method="firth")
    with pytest.raises(InvalidData, match="nothing to estimate"):
        fit([[0], [0]], [0, 1], method="firth", intercept=False)
    for option in ({"ridge": 0.1}, {"penalty": 0.1}, {"increasing": ["x1"]}, {"max_features": 1}):
        with pytest.raises(ValueError, match="firth"):
            FitOptions(method="firth", **option)
    with pytest.raises(TimeLimit):
        operations.fit_model(make_dataset([[0], [1]], [0, 1]), FitOptions(method="firth"), Deadline(0))
