"""The knots of a curve under missing values, weights and row order."""

import numpy as np
import pytest
from scipy.special import expit

from linsep.training.features.knots import choose_knots
from tests.training.logistic.case_files import CASES_DIRECTORY, post_case


def get_knots(model):
    return next(effect["curve"]["knots"] for effect in model["effects"] if effect.get("curve"))


def test_imputed_values_attract_no_knots(http):
    knots = get_knots(post_case(http, "median-knots.csv", method="logistic", curves="auto").json())
    lines = (CASES_DIRECTORY / "median-knots.csv").read_text().splitlines()[1:]
    incomes = [float(line.split(",")[0]) for line in lines if not line.startswith(",")]
    np.testing.assert_allclose(knots, np.quantile(incomes, np.linspace(0.005, 0.995, len(knots))), atol=1)
    assert np.diff(knots).min() > 5


def test_a_real_step_beside_the_imputed_value_is_kept(http):
    random = np.random.default_rng(0)
    doses = random.integers(0, 200, 1500)
    is_missing = random.random(1500) < 0.3
    labels = random.random(1500) < np.where(is_missing | (doses > 111), 0.95, 0.05)
    rows = [{"dose": None if missing else dose} for dose, missing in zip(doses.tolist(), is_missing, strict=True)]
    body = {"points": rows, "labels": labels.tolist(), "method": "logistic", "ridge": 0.001, "curves": "auto"}
    knots = np.array(get_knots(http.post("/fit", json=body).json()))
    assert knots[np.flatnonzero(np.diff(knots) <= 2)].tolist() == [111]


@pytest.mark.parametrize("seed", range(10))
def test_a_weight_is_a_row_count_in_any_order(seed):
    random = np.random.default_rng(seed)
    values = random.lognormal(size=400).round(random.integers(1, 4)) * (random.random(400) < 0.7)
    codes = (random.random(400) < expit(4 * (values > 1.3) - 2)).astype(np.intp)
    counts = random.integers(1, 4, 400) * np.where(values > 2, 10, 1)
    repeated = random.permutation(np.repeat(np.arange(400), counts))
    expected = choose_knots(values[repeated], codes[repeated], np.ones(len(repeated)), 6)
    np.testing.assert_array_equal(choose_knots(values, codes, counts.astype(float), 6), expected)
    assert not np.array_equal(choose_knots(values, codes, np.ones(400), 6), expected)
