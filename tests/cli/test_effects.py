"""The lines that the command line prints for a model's effects."""

import json

from linsep.cli.effects import format_effects
from linsep.schemas.model import Model
from tests.paired_tables import fit_frame, generate_patients, list_pair_effects


def test_a_pair_is_printed_with_its_extreme_cells():
    document = fit_frame(generate_patients(0, 300), interactions="ward:dose", ignore="town", method="logistic")
    [effect] = list_pair_effects(document)
    effect["table"]["values"][0][-1] = -100
    effect["table"]["values"][2][0] = 200
    lowest_knot = effect["table"]["axes"][1]["knots"][0]
    [line] = [line for line in format_effects(Model.model_validate_json(json.dumps(document))) if "ward:dose" in line]
    assert f"3 x 7 table, from -100 at (east, missing) to +200 at (south, {lowest_knot:.4g})" in line
