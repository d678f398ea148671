"""Checks a model or an answer of /separability against its data, with no service and none of the solver's code.

`claims` parses the document, `rows` reads the data as the document's features, and `checks` runs the other modules'
checks on the two. Each check marks the fields that it covers in a `FieldCoverage`, and the report lists all the others.
"""

from linsep.verification.checks import verify
from linsep.verification.report import Report

__all__ = ["Report", "verify"]
