import json
from dataclasses import replace

import numpy as np
import pytest

from linsep import operations
from linsep.model.input_schema import InputSchema
from linsep.points import DensePoints
from linsep.recipe import RawColumns, Recipe
from linsep.runtime.deadline import Deadline
from linsep.schemas.model import Model
from linsep.schemas.options import FitOptions
from tests.oracles import solve_primal
from tests.recipe.tables import encode_with_pandas, generate_raw_table
from tests.tables.files import get_matrix, read_dataset, read_points


def read_frame(frame):
    return read_dataset(frame.to_csv(index=False))


def fit_dataset(data):
    return operations.fit_model(data, FitOptions(), Deadline())


@pytest.mark.parametrize("seed", range(12))
def test_the_verdict_and_the_optimum_do_not_depend_on_the_fill(seed):
    frame = generate_raw_table(seed)
    data = read_frame(frame)
    model, signs = fit_dataset(data), np.where(frame.pop("label") == "yes", 1.0, -1.0)
    assert model.separable is not None
    for fill in (0.0, -999.0, 41.7, 1e6):
        encoders = data.recipe.encoders
        encoders = encoders | {
            name: replace(encoder, fill=fill) for name, encoder in encoders.items() if isinstance(encoder.fill, float)
        }
        recipe = Recipe(data.recipe.features, encoders, data.recipe.spelling)
        refilled, expected = recipe.encode(data.columns).points.to_array(), encode_with_pandas(frame, fill)
        assert np.array_equal(refilled, expected[recipe.features]) and len(recipe.features) == expected.shape[1]
        other = fit_dataset(replace(data, points=DensePoints(refilled), recipe=recipe))
        assert (other.separable, other.objective) == (model.separable, pytest.approx(model.objective, abs=1e-7))
    assert model.objective == pytest.approx(solve_primal(encode_with_pandas(frame, 0).to_numpy(), signs), abs=1e-7)


@pytest.mark.parametrize("seed", range(6))
def test_a_fold_learns_its_recipe_from_its_training_rows_alone(seed):
    frame = generate_raw_table(seed)
    frame.loc[0, ["plan", "visits"]] = ["new", None]
    frame.loc[5, "label"] = None
    held_out = np.arange(len(frame)) % 3 == 0
    training, test = read_frame(frame).split_fold(np.delete(held_out, 5))
    alone = read_frame(frame[~held_out])
    assert (training.recipe, get_matrix(training)) == (alone.recipe, get_matrix(alone))
    assert not {"plan=new", "visits=missing"} & set(training.features)
    prediction_points = read_points(
        frame[held_out].to_csv(index=False), InputSchema.from_document(fit_dataset(alone)), "unknown=average"
    )
    np.testing.assert_allclose(test.points.to_array(), prediction_points, rtol=1e-14)


@pytest.mark.parametrize("seed", range(4))
def test_the_order_of_the_rows_does_not_affect_the_recipe(seed):
    frame = generate_raw_table(seed)
    frame.loc[:1, "plan"] = ["Tied", "tied"]
    assert (
        read_frame(frame).recipe
        == read_frame(frame.sample(frac=1, random_state=seed)).recipe
        == read_frame(frame[::-1]).recipe
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_document_keeps_the_recipe_and_its_fast_path_gives_the_same_points(seed):
    frame = generate_raw_table(seed)
    data = read_frame(frame)
    schema = InputSchema.from_document(Model.model_validate_json(fit_dataset(data).model_dump_json()))
    assert replace(schema.recipe, means=None) == data.recipe
    objects = json.loads(frame.drop(columns="label").to_json(orient="records"))
    for rows in (objects, [list(row.values()) for row in objects]):
        assert schema.row_encoder.encode(rows).tolist() == get_matrix(data)


@pytest.mark.parametrize(("order", "first"), [("C", 0), ("F", 0), ("F", 1)])
def test_clean_numbers_are_not_copied(order, first):
    numbers = np.ones((3, 4), order=order)
    columns = RawColumns(list("abcd")[first:], numbers, np.arange(first, 4))
    recipe = Recipe.learn(columns, "loose")
    assert not recipe.encoders and np.shares_memory(recipe.encode(columns).points.to_array(), numbers)
