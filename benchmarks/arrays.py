"""Time from in-memory arrays to a model with its certificate."""

import statistics
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.data import EXPECTATIONS_NAME, InputSource
from benchmarks.exact_peers import DUAL_IN_HIGHS, PRIMAL_IN_LINPROG, compute_robust_weights
from benchmarks.in_process import fit_model
from benchmarks.runner import OBJECTIVE_TOLERANCE, Measurement, measure_peer, select_fastest
from benchmarks.timing import format_duration, format_ratio, measure_call, measure_seconds, print_table
from tests.inputs import Input

REFERENCE_INPUT = ("gaussian", 100_000, 30)
"""The only large input on which the primal program is solved."""
GENERATED_INPUTS = [("mixed", 400_000, 24), ("separable", 30_000, 20), ("gaussian", 10_000, 200)]
TABLE_NAMES = ("spambase", "telco", "mammography", "magic_gamma", "adult_train", "skin")
EXACT_PEER_TIMEOUT_SECONDS = 5.0
REFERENCE_TIMEOUT_SECONDS = 100.0
# The exact peers are skipped on larger inputs, where they would dominate the run's duration.
PRIMAL_MAX_ROWS = 10_000
PRIMAL_MAX_FEATURES = 100
DUAL_MAX_ROWS = 100_000


def check_known_optima(source: InputSource) -> None:
    """Check linsep's verdicts and objectives against expected.csv in the data directory."""

    def iter_rows(expectations: pd.DataFrame) -> Iterator[tuple[object, ...]]:
        for expected in expectations.itertuples():
            for case in replace(source, max_rows=None).load_inputs(expected.file.removesuffix(".csv")):
                model = fit_model(case)
                margins = (2 * case.labels - 1) * (case.points @ model.hyperplane.a - model.hyperplane.b)
                recomputed = compute_robust_weights(case.labels) @ np.maximum(1 - margins, 0)
                yield case, model.separable, expected.objective, f"{model.objective:.9f}", f"{recomputed:.9f}"
                error = max(abs(objective - expected.objective) for objective in (model.objective, recomputed))
                if model.separable != expected.separable or error > OBJECTIVE_TOLERANCE:
                    raise SystemExit(
                        f"{case}: separable={model.separable} with an objective error of {error:.1e}; "
                        f"expected separable={expected.separable} with an error of at most {OBJECTIVE_TOLERANCE}."
                    )

    header = ("input", "separable", "expected", "reported", "recomputed from the hyperplane")
    for path in replace(source, selected_names=()).find_files(EXPECTATIONS_NAME):
        print_table("Known optima", header, iter_rows(pd.read_csv(path)))


def _measure_exact_peers(case: Input, objective: float, is_reference: bool) -> list[Measurement | None]:
    """Return the measurements of the dual in HiGHS and the primal in linprog. None marks a skipped peer."""
    row_count, feature_count = case.points.shape
    if case.labels.max() != 1 or row_count > DUAL_MAX_ROWS:
        return [None, None]
    timeout = REFERENCE_TIMEOUT_SECONDS if is_reference else EXACT_PEER_TIMEOUT_SECONDS
    dual = measure_peer(DUAL_IN_HIGHS, case, objective, timeout)
    if is_reference:
        # Select the configuration on a tenth of the rows: on all of them, each would take a minute.
        sample = Input(case.name, case.points[::10], case.labels[::10])
        fastest = select_fastest(PRIMAL_IN_LINPROG, sample, fit_model(sample).objective)
        return [dual, measure_peer([fastest.configuration], case, objective, timeout)]
    if row_count <= PRIMAL_MAX_ROWS and feature_count <= PRIMAL_MAX_FEATURES:
        return [dual, measure_peer(PRIMAL_IN_LINPROG, case, objective, timeout)]
    return [dual, None]


def measure_large_inputs(source: InputSource) -> None:
    speedups: dict[str, float] = {}

    def measure_input(case: Input, is_reference: bool = False) -> tuple[object, ...]:
        model, seconds = measure_call(partial(fit_model, case))
        exact = _measure_exact_peers(case, model.objective, is_reference)
        approximate = [measure_peer(peer, case) for peer in peers.APPROXIMATE.values()]
        speedups[case.name] = min(measurement.seconds for measurement in approximate) / seconds
        cells = (measurement.format_cell(seconds) if measurement else "" for measurement in (*exact, *approximate))
        return case, format_duration(seconds), *cells

    reference_rows = (measure_input(case, is_reference=True) for case in source.generate_inputs(REFERENCE_INPUT))
    other_inputs = chain(
        source.generate_inputs(*GENERATED_INPUTS),
        source.load_inputs(*TABLE_NAMES),
        load_embedding_inputs(source),
    )
    header = ("input", "linsep", "whole dual in HiGHS", "primal in linprog", *peers.APPROXIMATE)
    print_table("Arrays to a model", header, chain(reference_rows, map(measure_input, other_inputs)))
    table_speedups = [speedups[name] for name in TABLE_NAMES if name in speedups]
    if table_speedups:
        mean = format_ratio(statistics.geometric_mean(table_speedups))
        print(f"\nOn the {len(table_speedups)} real tables, the faster approximate peer takes {mean} (geometric mean).")


def measure_max_margin(source: InputSource) -> None:
    svc = peers.make_estimator_peer({"": peers.make_hard_margin_svc()}, thread_counts=[1])

    def measure_input(case: Input) -> tuple[object, ...]:
        seconds = measure_seconds(partial(fit_model, case))
        return case, format_duration(seconds), measure_peer(svc, case).format_cell(seconds)

    cases = chain(
        source.generate_inputs(("embeddings", 5000, 768)), source.load_inputs("leukemia_golub", "mushroom", "sonar")
    )
    print_table("The maximum-margin hyperplane", ("input", "linsep", "hard-margin SVC"), map(measure_input, cases))


def load_embedding_inputs(source: InputSource) -> Iterator[Input]:
    for case in source.load_embeddings():
        yield Input("embeddings, one class", case.points, (case.labels == 0).astype(np.intp))
        yield replace(case, name="embeddings, four classes")
