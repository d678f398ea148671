"""The interface that every value of `method` implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from linsep.recipe.dataset import Dataset
from linsep.schemas.options import FitOptions
from linsep.solver import SolveContext
from linsep.training.fitted import FittedModel
from linsep.training.model_selection.cross_validation import FoldResult

type ProgressCallback = Callable[[float], None]
"""Receives the completed fraction of the work, from 0 to 1."""


def ignore_progress(fraction: float) -> None:
    pass


@dataclass(frozen=True)
class TrainingTask:
    """What all the fits of one request have in common."""

    options: FitOptions
    context: SolveContext
    class_count: int
    fold_count: int
    """The number of cross-validation fits, over all repeats, that precede the final fit."""
    is_separable: bool
    """Whether every pair of classes was proved separable before the first fit."""


class TrainerResult(NamedTuple):
    fitted: FittedModel
    selection_results: Sequence[FoldResult] = ()
    """The held-out results of the method's own model selection, if it did any."""


class Trainer(ABC):
    """One instance fits each cross-validation fold of a request, and then the final model on all rows."""

    def __init__(self, task: TrainingTask) -> None:
        self.task = task
        self.options = task.options
        self.context = task.context

    @abstractmethod
    def fit(self, data: Dataset, report_progress: ProgressCallback, *, is_final: bool) -> TrainerResult:
        """`is_final` is False for a cross-validation fold, which needs no proof."""

    def can_start_fold(self, fold_index: int) -> bool:
        """Whether to fit this fold, or to skip it and the rest. By default a timeout raises TimeLimit instead."""
        self.context.deadline.check_expired()
        return True

    def get_calibration_context(self) -> SolveContext:
        return self.context
