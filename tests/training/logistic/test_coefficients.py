"""`coefficients` of `ridge=0` against statsmodels, the option `reference`, and the way from separation to a table."""

import json

import numpy as np
import pytest
import statsmodels.api as sm
from typer.testing import CliRunner

from linsep.cli import app
from linsep.errors import InvalidOption, NotSeparable
from linsep.request.upload import Upload
from linsep.verification import verify
from tests.training.fits import fit, get_note_codes
from tests.training.logistic.regression_tables import fit_csv, generate_table, get_table

MAXIMUM_LIKELIHOOD = {"method": "logistic", "ridge": 0}
WARDS = b"ward,n,label\na,9,0\na,4,1\nb,3,0\nb,6,1\nc=d,20,0\nc=d,10,1\n"
SEPARATED = b"treated,dose,label\n0,1,0\n0,2,1\n0,3,0\n0,4,1\n0,2,0\n1,1,1\n1,3,1\n1,4,1\n"


def fit_statsmodels(design, labels, counts):
    result = sm.GLM(labels, design, sm.families.Binomial(), freq_weights=counts).fit(method="newton", tol=1e-13)
    return np.column_stack([result.params, result.bse, result.pvalues, result.conf_int()])


@pytest.mark.parametrize("seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 200))])
def test_wald_inference_agrees_with_statsmodels(seed):
    table = generate_table(seed, is_separated=False)
    design = table.build_design()
    if any(table.frame.groupby(name)["label"].nunique().min() == 1 for name in table.frame.filter(regex="^c")):
        with pytest.raises(NotSeparable):
            fit_csv(table.to_csv(), weights="n", **MAXIMUM_LIKELIHOOD)
        return
    actual = get_table(fit_csv(table.to_csv(), weights="n", **MAXIMUM_LIKELIHOOD))
    assert list(actual.index) == list(design)
    np.testing.assert_allclose(actual, fit_statsmodels(design, table.labels, table.counts), rtol=0, atol=1e-6)


def test_nearly_dependent_columns_keep_accurate_standard_errors():
    random = np.random.default_rng(0)
    years = random.integers(1990, 2021, 500).astype(float)
    labels = random.random(500) < 0.4
    cubic = get_table(fit(years[:, None] ** [1, 2, 3], labels, method="logistic", ridge=0.0)).iloc[-1]
    np.testing.assert_allclose(
        cubic, fit_statsmodels((years[:, None] - 2005) ** [0, 1, 2, 3], labels, None)[-1], rtol=1e-5
    )


@pytest.mark.parametrize(
    ("reference", "expected"),
    [({}, "c=d"), ({"reference": "ward=a"}, "a"), ({"reference": "WARD=b"}, "b"), ({"reference": "ward=c=d"}, "c=d")],
)
def test_each_category_is_measured_against_the_reference(reference, expected):
    model = fit_csv(WARDS, weights="n", **MAXIMUM_LIKELIHOOD, **reference)
    log_odds = {"a": np.log(4 / 9), "b": np.log(6 / 3), "c=d": np.log(10 / 20)}
    contrasts = {f"ward={name}": value - log_odds[expected] for name, value in log_odds.items() if name != expected}
    assert get_table(model)["estimate"].to_dict() == pytest.approx({"(intercept)": log_odds[expected]} | contrasts)
    assert model.options["reference"] == [f"ward={expected}"]


def test_without_an_intercept_the_first_categorical_column_keeps_every_category():
    table = generate_table(2, is_separated=False)
    frame = table.frame.assign(c1=np.where(table.frame.index % 3, "u", "v"))[["c0", "c1", "label"]]
    content = frame.to_csv(index=False).encode()
    model = fit_csv(content, intercept=False, **MAXIMUM_LIKELIHOOD)
    assert [row.feature for row in model.coefficients] == [*model.features[:-2], "c1=v"]
    assert model.objective == pytest.approx(fit_csv(content, **MAXIMUM_LIKELIHOOD).objective)
    chosen = fit_csv(content, intercept=False, reference="c0=east", **MAXIMUM_LIKELIHOOD)
    assert chosen.options["reference"] == ["c0=east"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": "ward"}, "expected COLUMN=VALUE"),
        ({"reference": "ward=z"}, "no category 'z'"),
        ({"reference": "wart=a"}, "not a column"),
        ({"reference": "n=3"}, "not categorical"),
        ({"reference": "ward=a,ward=b"}, "two categories"),
        ({"reference": "ward=a", "intercept": False}, "every category"),
        ({"reference": "ward=a", "ridge": 0.1}, "reference applies to"),
        ({"reference": "ward=a", "increasing": "n"}, "without increasing"),
    ],
)
def test_an_invalid_reference_is_refused(options, message):
    with pytest.raises(InvalidOption, match=message):
        fit_csv(WARDS, **MAXIMUM_LIKELIHOOD | options)


@pytest.mark.parametrize("options", [{"method": "logistic", "ridge": 0.0}, {"method": "firth"}], ids=str)
def test_a_column_that_depends_on_earlier_ones_is_aliased(options):
    random = np.random.default_rng(0)
    points = random.standard_normal((80, 3)).round(2)
    labels = points[:, 0] + random.logistic(size=80) > 0
    extended = np.column_stack([points[:, :2], points[:, :2] @ [0.1, 12] + 1000, np.full(80, 7), points[:, 2]])
    model = fit(extended, labels, **options)
    table = get_table(model)
    assert table.loc[["x3", "x4"]].isna().all(axis=None)
    assert [note.columns for note in model.notes if note.code == "aliased"] == [["x3", "x4"]]
    np.testing.assert_allclose(table.dropna(), get_table(fit(points, labels, **options)), atol=1e-7)


def test_a_note_says_why_there_is_no_table_or_what_it_assumes():
    three_classes = fit([[0], [1], [2]] * 3, [0, 1, 2, 1, 2, 0, 2, 0, 1], method="logistic", ridge=0.0)
    assert three_classes.coefficients is None
    assert "no-coefficients" in get_note_codes(three_classes)
    assert "weights-as-counts" in get_note_codes(fit([[0], [1]], [0, 1], np.array([0.5, 2]), method="firth"))
    assert "groups-ignored" in get_note_codes(fit_csv(SEPARATED, method="firth", groups="dose"))
    assert fit_csv(WARDS, method="logistic", ridge=0.1).coefficients is None


@pytest.mark.parametrize(
    "options",
    [{}, {"ridge": 0.1}, {"ridge": 0, "penalty": 0.01}, {"ridge": 0, "decreasing": "treated"}, {"method": "firth"}],
    ids=str,
)
def test_any_logistic_fit_on_separated_rows_says_so(options):
    assert "separation" in get_note_codes(fit_csv(SEPARATED, **{"method": "logistic"} | options))


def test_the_first_fix_of_a_refused_fit_gives_a_model_that_serves_and_verifies(http):
    def post_fit(options):
        return http.post("/fit", params=options, content=SEPARATED, headers={"Content-Type": "text/csv"}).json()

    fixes = post_fit(MAXIMUM_LIKELIHOOD)["fixes"]
    assert fixes == [{"method": "firth"}, {"ridge": "auto"}]
    model = post_fit(MAXIMUM_LIKELIHOOD | fixes[0])
    intercept, treated, dose = (row["estimate"] for row in model["coefficients"])
    [score] = http.post("/predict", json={"model_id": model["model_id"], "points": [[1, 2]]}).json()["scores"]
    assert score == pytest.approx(intercept + treated + 2 * dose)
    report = verify(json.dumps(model).encode(), Upload(SEPARATED, "text/csv"))
    assert report.outcome == "proved"
    assert [path for path in report.not_checked if path.startswith("coefficients")] == []
    assert "coefficients" not in http.post("/models", json=model).json()


@pytest.mark.parametrize("seed", [0, 1, 5, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 200))])
def test_verify_accepts_every_table_that_the_service_writes(seed):
    content = generate_table(seed, is_separated=True).to_csv()
    report = verify(
        fit_csv(content, method="firth", weights="n").model_dump_json().encode(), Upload(content, "text/csv")
    )
    assert report.outcome == "proved", report.conclusion


def test_the_command_line_prints_odds_ratios(server):
    arguments = ["fit", "-", "--method", "logistic", "--ridge", "0", "--weights", "n", "--reference", "ward=a"]
    output = CliRunner().invoke(app, arguments, WARDS, env={"LINSEP_URL": server}).output
    # The odds ratio is (6 / 3) / (4 / 9), and its standard error is Woolf's.
    [row] = [line.split() for line in output.splitlines() if line.startswith("ward=b")]
    assert row == ["ward=b", "1.504", "0.9280", "-0.3147", "to", "3.323", "4.500", "0.7300", "to", "27.74", "0.1051"]
    assert "Reference categories: ward=a." in output
