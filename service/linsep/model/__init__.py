"""A model in memory: an intercept and a list of terms, which score points, explain scores and export themselves."""

from linsep.model.additive import AdditiveModel, Predictions
from linsep.model.scorer import Answers, Scorer
from linsep.model.terms import (
    Axis,
    AxisLocator,
    Curve,
    CurveTerm,
    LinearTerm,
    PolynomialTerm,
    Ramps,
    Table,
    TableTerm,
    Term,
)

__all__ = [
    "AdditiveModel",
    "Answers",
    "Axis",
    "AxisLocator",
    "Curve",
    "CurveTerm",
    "LinearTerm",
    "PolynomialTerm",
    "Predictions",
    "Ramps",
    "Scorer",
    "Table",
    "TableTerm",
    "Term",
]
