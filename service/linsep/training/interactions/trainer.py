"""`interactions=auto` for a method that has no search of its own."""

from dataclasses import replace

from linsep.recipe.dataset import Dataset
from linsep.training.features.design import DesignMatrix
from linsep.training.interactions.evidence_models import (
    MAX_EVIDENCE_FEATURES,
    EvidenceModels,
    choose_main_columns,
    estimate_design_width,
)
from linsep.training.interactions.fitting import MAX_SEARCHED_COLUMNS
from linsep.training.methods.logistic.fitting import fit_weakly_regularized
from linsep.training.methods.registry import TRAINERS
from linsep.training.methods.trainer import ProgressCallback, Trainer, TrainerResult

# A linear program has no ridge for each pair that could remove a weak one.
MAX_PAIR_COUNT = 8


class PairSearchTrainer(Trainer):
    """Finds pairs as `method=auto` does, and runs the method as if `interactions` listed the strongest."""

    def fit(self, data: Dataset, report_progress: ProgressCallback, *, is_final: bool) -> TrainerResult:
        options = self.options.model_copy(update={"interactions": self._find_pairs(data)})
        trainer = TRAINERS[options.method](replace(self.task, options=options))
        return trainer.fit(data, report_progress, is_final=is_final)

    def _find_pairs(self, data: Dataset) -> list[str]:
        options = self.options.model_copy(update={"curves": "auto"})
        models = EvidenceModels(options, self.context, estimate_design_width(data, options))
        if models.width > MAX_EVIDENCE_FEATURES or len(data.recipe.columns) > MAX_SEARCHED_COLUMNS:
            design = replace(DesignMatrix.without_curves(data, options), scaling="pareto")
            columns, _ = choose_main_columns(data, fit_weakly_regularized(design, self.context).additive_model)
            if len(columns) < 2:
                return []
            models = replace(models, width=MAX_EVIDENCE_FEATURES, columns=columns)
        *_, fitted = models.iter_fits(data)
        return [effect.name for effect in fitted.additive_model.joint_effects[:MAX_PAIR_COUNT]]
