"""The validation of a document's tables, and what `verify` checks of them."""

import json
from functools import cache

import pytest

from linsep.errors import InvalidData
from linsep.model import Scorer
from linsep.model.validation import validate_document
from linsep.schemas.model import Model
from linsep.verification.tables import is_monotone_with_tables
from tests.paired_tables import fit_frame, generate_patients, verify_model
from tests.verification.documents import edit_document

FRAME = generate_patients(0, 300).drop(columns="town")


@cache
def fit_document():
    return fit_frame(FRAME, method="auto", interactions="dose:ward,age:dose", increasing="age")


def edit_pair(name, changes):
    document = fit_document()
    index = [effect["column"] for effect in document["effects"]].index(name)
    return edit_document(document, {f"effects.{index}.{path}": new for path, new in changes.items()})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"table.values": lambda values: values[1:]}, "one for each level"),
        ({"table.values.0": lambda row: row[1:]}, "one for each level"),
        ({"table.axes.0.knots": lambda knots: knots[::-1]}, "increasing knots|same axis"),
        ({"table.axes.0.knots.0": -50}, "same axis"),
        ({"table.axes.0.missing": None}, "must have missing|same axis"),
        ({"table.axes.1.categories.0": "west"}, "two or more of the column's categories"),
        ({"table.axes.1.categories": lambda categories: categories[1:]}, "must have other"),
        ({"table.axes": lambda axes: axes[::-1]}, "must have knots|same axis"),
        ({"columns": ["dose", "dose"], "column": "dose:dose"}, "two different columns"),
        ({"columns": ["dose", "height"], "column": "dose:height"}, "does not have"),
        ({"column": "ward:dose"}, "joined by"),
        ({"mean": None}, "no known kind"),
    ],
)
def test_an_inconsistent_table_is_refused(changes, message):
    with pytest.raises(InvalidData, match=message):
        validate_document(Model.model_validate_json(json.dumps(edit_pair("dose:ward", changes))))


def test_verify_rejects_a_table_with_a_marginal():
    document = edit_pair("dose:ward", {"table.values": lambda rows: [[value + 0.01 for value in row] for row in rows]})
    document["baseline"] -= 0.01
    assert "does not average to 0" in verify_model(document, FRAME).conclusion


def test_verify_rejects_a_table_that_breaks_increasing():
    def is_increasing(document):
        additive_model = Scorer.from_document(Model.model_validate_json(json.dumps(document))).additive_model
        return is_monotone_with_tables(additive_model, "age", document["features"].index("age"), 1)

    assert is_increasing(fit_document())
    assert not is_increasing(edit_pair("age:dose", {"table.values.0.0": 50}))


def test_verify_rejects_a_table_that_the_options_lack():
    document = edit_document(fit_document(), {"options.interactions": ["dose:ward"]})
    assert "effects has a table for 'age:dose'" in verify_model(document, FRAME).conclusion
