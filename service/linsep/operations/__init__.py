"""The service's operations, as functions from a `Dataset` and options to a document: train, prove, then report.

The imports are lazy, since the server process only predicts, and starts sooner without the solver.
"""

lazy from linsep.export.program_text import write_program
lazy from linsep.operations.comparison import evaluate_stored_model
lazy from linsep.operations.drift import measure_drift
lazy from linsep.operations.evaluation import evaluate_model, parse_hyperplane
lazy from linsep.operations.fitting import fit_model
lazy from linsep.operations.separation import analyze_separability
lazy from linsep.reporting.importing import import_model

__all__ = [
    "analyze_separability",
    "evaluate_model",
    "evaluate_stored_model",
    "fit_model",
    "import_model",
    "measure_drift",
    "parse_hyperplane",
    "write_program",
]
