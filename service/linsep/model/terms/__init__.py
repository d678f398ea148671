"""One class for each kind of term. `model.documents` reads them from a document."""

from linsep.model.terms.axes import Axis, AxisLocator
from linsep.model.terms.base import ColumnEffect, ContributionStatistics, ExplainedRows, Term
from linsep.model.terms.curves import Curve, CurveTerm
from linsep.model.terms.joint import JointTerm
from linsep.model.terms.linear import LinearTerm
from linsep.model.terms.polynomial import PolynomialTerm
from linsep.model.terms.ramps import Ramps
from linsep.model.terms.tables import Table, TableTerm

__all__ = [
    "Axis",
    "AxisLocator",
    "ColumnEffect",
    "ContributionStatistics",
    "Curve",
    "CurveTerm",
    "ExplainedRows",
    "JointTerm",
    "LinearTerm",
    "PolynomialTerm",
    "Ramps",
    "Table",
    "TableTerm",
    "Term",
]
