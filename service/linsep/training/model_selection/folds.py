"""Stratified folds of observations. Duplicate rows and groups stay in one fold, and counts are divided among folds.

A unit is a set of rows that must share a fold. A divisible row stands for several independent observations, which may
go to different folds.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from linsep.errors import InvalidOption
from linsep.numerics.arrays import Indices
from linsep.recipe.dataset import Dataset
from linsep.training.rows.observations import Observations, find_observations, get_weights

DEFAULT_FOLD_COUNT = 5
# numpy's hypergeometric sampler needs a population below this size.
MAX_HYPERGEOMETRIC_POPULATION = 10**9


@dataclass(frozen=True)
class Fold:
    repeat: int
    number: int
    training: Dataset
    held_out: Dataset


def find_fold_observations(data: Dataset) -> Observations:
    """Return what a fold may not divide: the caller's own folds, or else duplicate rows and groups."""
    if data.folds is not None:
        return Observations(data.folds, np.ones_like(data.folds))
    return find_observations(data).merge_groups(data.groups)


def generate_folds(data: Dataset, fold_count: int, repeat_count: int, seed: int) -> Iterator[Fold]:
    """Yield `fold_count` folds for each repeat, or one for each observation if there are fewer observations."""
    observations = find_fold_observations(data)
    if np.ptp(observations.units) == 0 and observations.counts.max() == 1:
        raise InvalidOption(
            "All the rows are of one group, or duplicates of one row, so none can be held out. Check groups."
        )
    random = np.random.default_rng(seed)
    for repeat in range(repeat_count):
        for number, held_out_counts in enumerate(draw_held_out_counts(data.codes, observations, fold_count, random)):
            yield Fold(repeat, number, *_split_counts(data, observations.counts, held_out_counts))


def draw_held_out_counts(
    codes: Indices, observations: Observations, fold_count: int, random: np.random.Generator
) -> Iterator[Indices]:
    """Yield, for each fold, how many of each row's observations it holds out. They sum to `observations.counts`.

    Each class's observations are shuffled and assigned round-robin. For rows with a count above 1 that is done by
    multivariate hypergeometric draws, so time and memory do not grow with the counts.
    """
    rows = np.flatnonzero(observations.counts == 1)
    unit_positions, class_unit_counts = _order_units(codes, observations.units, rows, random)
    divisible_rows = np.flatnonzero(observations.counts > 1)
    divisible_codes = codes[divisible_rows]
    class_totals = np.bincount(divisible_codes, observations.counts[divisible_rows], len(class_unit_counts))
    class_counts: Indices = class_totals.astype(np.intp)
    # One round-robin sequence runs through the classes: each one's units, and then its divisible observations.
    class_ends = np.cumsum(class_unit_counts + class_counts)
    unit_codes = np.repeat(np.arange(len(class_counts)), class_unit_counts)
    # A unit's position in that sequence also counts the divisible observations of the earlier classes.
    offsets = np.cumsum(class_counts) - class_counts
    row_folds = (unit_positions + offsets[unit_codes[unit_positions]]) % fold_count
    remaining = observations.counts.copy()
    for fold in range(min(fold_count, int(class_ends[-1]))):
        held_out = np.zeros_like(remaining)
        held_out[rows[row_folds == fold]] = 1
        for code in np.flatnonzero(class_counts):
            members = divisible_rows[divisible_codes == code]
            start = int(class_ends[code] - class_counts[code])
            # The number of this class's divisible positions that fall to this fold.
            quota = len(range((fold - start) % fold_count, class_counts[code], fold_count))
            held_out[members] = _draw_without_replacement(remaining[members], quota, random)
        remaining -= held_out
        yield held_out


def _order_units(codes: Indices, units: Indices, rows: Indices, random: np.random.Generator) -> tuple[Indices, Indices]:
    """Order the units of `rows` by class, then large before small, then at random. A unit has its rarest class.

    Return the position of each row's unit, shape (len(rows),), and the number of units of each class.
    """
    _, unit_indices, unit_sizes = np.unique(units[rows], return_inverse=True, return_counts=True)
    class_sizes = np.bincount(codes)
    rarest_first = np.argsort(class_sizes, kind="stable")
    unit_rarities = np.full(len(unit_sizes), len(class_sizes))
    np.minimum.at(unit_rarities, unit_indices, np.argsort(rarest_first)[codes[rows]])
    unit_codes = rarest_first[unit_rarities]
    shuffled = random.permutation(len(unit_sizes))
    order = shuffled[np.lexsort((-unit_sizes[shuffled], unit_codes[shuffled]))]
    return np.argsort(order)[unit_indices], np.bincount(unit_codes, minlength=len(class_sizes))


def _draw_without_replacement(counts: Indices, size: int, random: np.random.Generator) -> Indices:
    """Draw `size` observations from rows with these `counts`, and return the number drawn from each row."""
    population = counts.sum()
    if population < MAX_HYPERGEOMETRIC_POPULATION:
        return random.multivariate_hypergeometric(counts, size)
    # Independent binomial draws approximate it. Their total is corrected row by row, within each row's count.
    drawn = random.binomial(counts, size / population)
    shortfall = size - drawn.sum()
    capacities = counts - drawn if shortfall > 0 else drawn
    corrections = np.diff(np.minimum(np.cumsum(capacities), abs(shortfall)), prepend=0)
    corrected: Indices = drawn + np.sign(shortfall) * corrections
    return corrected


def _split_counts(data: Dataset, counts: Indices, held_out_counts: Indices) -> tuple[Dataset, Dataset]:
    """Return the training and held-out sets. A divided row is in both, with its weight divided in proportion."""
    training_counts = counts - held_out_counts
    if not (held_out_counts[training_counts > 0]).any():
        return data.split_fold(held_out_counts > 0)
    part_counts = np.concatenate([training_counts, held_out_counts])
    parts = np.flatnonzero(part_counts)
    rows = parts % len(counts)
    weights = part_counts[parts] * (get_weights(data) / counts)[rows]
    return replace(data.take_rows(rows), weights=weights).split_fold(parts >= len(counts))
