"""A recipe treats a weight of k as k copies of the row, and does not depend on the row order."""

import numpy as np
import pandas as pd
import pytest

from tests.recipe.tables import generate_raw_table
from tests.tables.files import read_dataset


def read_frame(frame, query=""):
    return read_dataset(frame.to_csv(index=False), query)


def expand_rows(frame):
    return frame.loc[frame.index.repeat(frame["n"])].drop(columns="n")


def generate_weighted_frame(seed):
    random = np.random.default_rng(seed)
    frame = generate_raw_table(seed, 40)
    for name in ("plan", "label"):
        frame[name] = frame[name].where(random.random(40) < 0.5, frame[name].str.upper())
    return frame.assign(
        id=random.permutation(40) + 100,
        person=[f"name {chr(65 + row)}{chr(65 + row % 7)}" for row in range(40)],
        n=random.integers(0, 9, 40),
    )


@pytest.mark.parametrize("seed", range(12))
def test_weights_equal_copies_in_any_order(seed):
    frame = generate_weighted_frame(seed)
    weighted = read_frame(frame, "weights=n")
    expanded = read_frame(expand_rows(frame).sample(frac=1, random_state=seed))
    assert weighted.recipe == expanded.recipe
    assert weighted.classes == expanded.classes
    assert {"id", "person"}.isdisjoint(weighted.recipe.columns)
    ages = expand_rows(frame)["age"]
    assert weighted.recipe.encoders["age"].fill == ages.quantile(0.5, interpolation="lower")


@pytest.mark.parametrize("seed", range(6))
def test_a_fold_learns_its_recipe_with_weights(seed):
    frame = generate_weighted_frame(seed).query("n > 0")
    held_out = np.arange(len(frame)) % 3 == 0
    weighted, _ = read_frame(frame, "weights=n").split_fold(held_out)
    expanded, _ = read_frame(expand_rows(frame)).split_fold(held_out.repeat(frame["n"]))
    assert weighted.recipe == expanded.recipe


@pytest.mark.parametrize("weight", [1e-3, 0.1, 1 / 3, 1e300])
def test_equal_weights_change_nothing(weight):
    frame = generate_weighted_frame(0)
    assert read_frame(frame.assign(n=weight), "weights=n").recipe == read_frame(frame.drop(columns="n")).recipe


@pytest.mark.parametrize("city_count", [5, 15])
def test_a_category_of_a_contingency_table_is_not_an_identifier(city_count):
    rows = range(city_count)
    frame = pd.DataFrame({"city": [f"city {chr(65 + row)}" for row in rows], "label": [row % 2 for row in rows]})
    frame["n"] = 30
    assert read_frame(frame, "weights=n").recipe == read_frame(expand_rows(frame)).recipe
    assert len(read_frame(frame, "weights=n").features) == city_count


def test_type_inference_on_many_values_does_not_depend_on_the_order():
    days = pd.date_range("2000-01-01", periods=1500).strftime("%Y-%m-%d")
    mixed = [value for row, day in enumerate(days) for value in (day, f"word {row}x")]
    frame = pd.DataFrame({"mixed": mixed * 3, "x": np.arange(9000) / 7, "label": np.arange(9000) % 2})
    shifted = pd.concat([frame[1:], frame[:1]])
    assert read_frame(frame).features == read_frame(shifted).features
