"""The trainer of each value of `method`."""

from collections.abc import Mapping

from linsep.training.methods.auto import AutoTrainer
from linsep.training.methods.fewest_errors.trainer import FewestErrorsTrainer
from linsep.training.methods.logistic.coefficients import FirthTrainer
from linsep.training.methods.logistic.trainer import LogisticTrainer
from linsep.training.methods.programs.trainer import LinearProgramTrainer
from linsep.training.methods.trainer import Trainer

TRAINERS: Mapping[str, type[Trainer]] = {
    "robust": LinearProgramTrainer,
    "perceptron": LinearProgramTrainer,
    "artificial": LinearProgramTrainer,
    "gap": LinearProgramTrainer,
    "fewest-errors": FewestErrorsTrainer,
    "logistic": LogisticTrainer,
    "firth": FirthTrainer,
    "auto": AutoTrainer,
}
