"""The separability verdict of each pair of classes in a fit."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from linsep.recipe.dataset import Dataset
from linsep.schemas.options import TwoClassOptions
from linsep.separability import DecidedProblem, Verdict, decide_batch, decide_separability
from linsep.solver import Problem, SolveContext
from linsep.training.features.design import DesignMatrix
from linsep.training.fitted import FittedModel
from linsep.training.methods.programs.formulations import formulate_robust
from linsep.training.methods.programs.pairs import ClassPair, build_class_pairs

# Verdicts that the fit does not give may use this fraction of the remaining time.
VERDICT_TIME_FRACTION = 0.5


@dataclass(frozen=True)
class PairVerdict:
    """A verdict on hyperplanes in the recipe's features, whether or not the model has curves."""

    pair: ClassPair
    problem: Problem
    """On the features that the verdict covers: the selected ones, with `max_features`."""
    verdict: Verdict


def build_verdict_pairs(
    data: Dataset, options: TwoClassOptions, class_pairs: Sequence[tuple[int, int]] | None = None
) -> list[ClassPair]:
    """Return the robust LP of each of `class_pairs`, by default all, without curves or sign constraints."""
    return build_class_pairs(DesignMatrix.without_curves(data, options), formulate_robust, class_pairs)


def decide_pairs_together(
    data: Dataset, pairs: Sequence[ClassPair], context: SolveContext
) -> Iterator[tuple[ClassPair, DecidedProblem | None]]:
    """Yield each of `pairs`, from `build_verdict_pairs`, with None if it must be decided on its own."""
    results = decide_batch(data.points, [pair.rows for pair in pairs], [pair.problem for pair in pairs], context)
    return zip(pairs, results, strict=True)


def iter_pair_verdicts(data: Dataset, pairs: Sequence[ClassPair], context: SolveContext) -> Iterator[PairVerdict]:
    for pair, result in decide_pairs_together(data, pairs, context):
        yield PairVerdict(pair, pair.problem, result.verdict if result else decide_separability(pair.problem, context))


def decide_class_pairs(data: Dataset, options: TwoClassOptions, context: SolveContext) -> list[PairVerdict]:
    """Pairs that are not reached within the time limit are undecided."""
    pairs = build_verdict_pairs(data, options)
    verdicts = [Verdict(undecided="time-limit")] * len(pairs)
    with context.limit_time(VERDICT_TIME_FRACTION * context.deadline.remaining):
        for index, pair_verdict in enumerate(iter_pair_verdicts(data, pairs, context)):
            verdicts[index] = pair_verdict.verdict
    return [PairVerdict(pair, pair.problem, verdict) for pair, verdict in zip(pairs, verdicts, strict=True)]


def get_pair_verdicts(fitted: FittedModel) -> list[PairVerdict]:
    """Return the verdicts that the linear programs of `fitted` gave."""
    return [PairVerdict(fit.pair, fit.problem, fit.verdict) for fit in fitted.pair_fits if fit.verdict]


def combine_verdicts(verdicts: Iterable[Verdict]) -> bool | None:
    """Return whether all are separable, in three-valued logic: False if any is not, else None if any is undecided."""
    values = {verdict.separable for verdict in verdicts}
    if False in values:
        return False
    return None if None in values else True
