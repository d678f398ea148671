"""Compares the held-out log loss of method=auto and method=logistic with tuned LogisticRegression's."""

import statistics

from benchmarks.data import InputSource
from benchmarks.timing import print_table
from tests.training.logistic.generated_tables import (
    GENERATORS,
    generate_table,
    measure_linsep_loss,
    measure_reference_loss,
)

TABLES_PER_KIND = 35
FOLD_SEED_COUNT = 5
METHODS = ("auto", "logistic")


def compare_methods(source: InputSource) -> None:
    """Print each method's excess log loss by kind of table, and exit with an error if one is ever clearly worse."""
    failures: list[str] = []

    def measure_kind(kind: str) -> list[object]:
        excess_losses: dict[str, list[float]] = {method: [] for method in METHODS}
        earlier_failure_count = len(failures)
        for seed in range(TABLES_PER_KIND):
            table = generate_table(kind, seed, source.max_rows)
            reference_loss = measure_reference_loss(table)
            for method in METHODS:
                loss = measure_linsep_loss(table, method)
                excess_losses[method].append(loss - reference_loss)
                if loss - reference_loss <= table.compute_tolerance():
                    continue
                # On few rows the reference's loss depends strongly on its folds, so its mean over seeds decides.
                mean_loss = statistics.fmean(measure_reference_loss(table, index) for index in range(FOLD_SEED_COUNT))
                if loss - mean_loss > table.compute_tolerance():
                    failures.append(f"method={method} on {table}: {loss:.4f} against {mean_loss:.4f}")
        summaries = [f"{statistics.fmean(losses):+.4f} / {max(losses):+.4f}" for losses in excess_losses.values()]
        return [kind, TABLES_PER_KIND, *summaries, len(failures) - earlier_failure_count]

    print_table(
        "Held-out log loss minus that of tuned LogisticRegression",
        ["Columns", "Tables", *(f"`{method}`: mean / max" for method in METHODS), "Clearly worse"],
        (measure_kind(kind) for kind in GENERATORS if source.is_selected(kind)),
    )
    if failures:
        raise SystemExit("\n".join(failures))
