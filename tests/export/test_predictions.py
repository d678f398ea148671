import csv
import io
import json
from dataclasses import replace

import numpy as np
import pytest

from linsep.errors import InvalidData
from linsep.export import predictions
from linsep.export.predictions import render_predictions_csv, render_predictions_json
from linsep.model import AdditiveModel, Scorer
from linsep.points import DensePoints
from linsep.schemas.options import PredictOptions
from linsep.tables.inference.prediction_input import Batch
from tests.model.models import MODEL_FORMS, make_case
from tests.tables.files import LIMITS, build_schema, read_batch


def render_csv(classes, a, points, calibration=None, explain=0, name="x", **batch_fields):
    sides = ([1], [0]) if len(classes) == 2 else (range(len(classes)), None)
    model = AdditiveModel.from_hyperplanes(np.array(a, float)[:, None], np.zeros(len(a)), *sides)
    scorer = Scorer(build_schema([name], classes=classes), replace(model, calibration=calibration))
    rows = Batch(DensePoints(np.array(points, float)[:, None]), **batch_fields)
    return b"".join(render_predictions_csv(scorer, rows, PredictOptions(model_id="m", explain=explain), {})).decode()


def test_two_classes():
    assert render_csv([-1, 1], [1], [0.1 + 0.2, -3]) == "label,score\n1,0.30000000000000004\n-1,-3.0\n"


def test_a_score_for_each_of_many_classes():
    assert list(csv.reader(io.StringIO(render_csv(["a", "b,c", 'd"'], [0, 2, 1], [1])))) == [
        ["label", "score_a", "score_b,c", 'score_d"'],
        ["b,c", "0.0", "2.0", "1.0"],
    ]


def test_probabilities_and_reasons_and_a_skipped_row():
    actual = render_csv([0, 1], [2], [1, 5], np.array([[1, -2.0]]), 3, skipped=np.array([False, True]))
    assert actual == "label,score,probability,reason_1,contribution_1\n1,2.0,0.5,x,2.0\n,,,,\n"


@pytest.mark.parametrize("label", ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", " =1", "\r=1", "a;=1", 'a",=1', "a\n=1"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_cell_starts_a_formula(label, delimiter):
    text = render_csv([label, "x", "y"], [2, 1, 1], [1], np.ones((3, 2)), 1, label, echo={label: [label]})
    cells = [cell for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter) for cell in row]
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


@pytest.mark.parametrize("echo", ["", "&echo=age"])
@pytest.mark.parametrize(("form", "has_curves"), MODEL_FORMS[1::2])
def test_predictions_do_not_depend_on_the_block_size(monkeypatch, form, has_curves, echo):
    case = make_case(form, has_curves)
    scorer, options = Scorer.from_document(case.model), PredictOptions(model_id="m", explain=2)
    points = [row | {"ward": "west"} if echo and index % 7 == 3 else row for index, row in enumerate(case.rows)]
    rows = read_batch({"points": points}, scorer.input_schema, f"unknown=skip{echo}")

    def round_text(text):
        return f"{float(text):.9f}" if "." in text else text

    def render_responses():
        chunks = list(render_predictions_json("m", scorer, rows, options, LIMITS, {}))
        lines = list(render_predictions_csv(scorer, rows, options, {}))
        cells = [list(map(round_text, row)) for row in csv.reader(io.StringIO(b"".join(lines).decode()))]
        return len(chunks), len(lines), json.loads(b"".join(chunks), parse_float=round_text), cells

    single_block = render_responses()
    monkeypatch.setattr(predictions, "_BLOCK_COST", 8 * scorer.estimate_row_cost(2))
    in_blocks = render_responses()
    assert single_block[:2] == (1, 1) < in_blocks[:2]
    assert in_blocks[2:] == single_block[2:]


def test_an_overflow_in_a_later_block_names_its_row(monkeypatch):
    monkeypatch.setattr(predictions, "_BLOCK_COST", 1000)
    with pytest.raises(InvalidData, match="Row 50 "):
        render_csv([0, 1], [1e300], [1] * 50 + [1e300])
