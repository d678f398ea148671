"""Times `method=firth`, with all its intervals and tests, against firthmodels. Their results must agree."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from firthmodels import FirthLogisticRegression

from benchmarks.data import InputSource
from benchmarks.timing import format_duration, format_ratio, measure_call, print_table
from linsep.estimator import LinsepClassifier
from tests.inputs import Input

GENERATED_INPUTS = [("gaussian", 1000, 10), ("gaussian", 50_000, 30)]
BACKENDS = ("numba", "numpy")
MAX_DIFFERENCE = 1e-4


def compare_with_firthmodels(source: InputSource) -> None:
    header = ("input", "linsep", "firthmodels", "backend", "ratio", "largest difference")
    print_table("Firth's method, with profile intervals and tests", header, _generate_rows(source))


def _generate_rows(source: InputSource) -> Iterator[tuple[object, ...]]:
    for case in source.generate_inputs(*GENERATED_INPUTS):
        table, seconds = measure_call(partial(_fit_with_linsep, case))
        measurements = {backend: measure_call(partial(_fit_with_firthmodels, case, backend)) for backend in BACKENDS}
        backend = min(BACKENDS, key=lambda name: measurements[name][1])
        peer_table, peer_seconds = measurements[backend]
        difference = np.nanmax(np.abs(table - peer_table))
        if np.isnan(table).any() or difference > MAX_DIFFERENCE:
            raise SystemExit(f"{case}: the tables differ by {difference:.1e}; expected at most {MAX_DIFFERENCE}.")
        durations = map(format_duration, (seconds, peer_seconds))
        yield case, *durations, backend, format_ratio(peer_seconds / seconds), f"{difference:.0e}"


def _fit_with_linsep(case: Input) -> np.ndarray:
    """Return a row for each coefficient, with the intercept last. The fit also proves the verdict."""
    intercept, *weights = LinsepClassifier(method="firth").fit(case.points, case.labels).model_["coefficients"]
    fields = ("estimate", "low", "high", "p_value")
    return np.array([[row[field] for field in fields] for row in (*weights, intercept)], dtype=float)


def _fit_with_firthmodels(case: Input, backend: str) -> np.ndarray:
    model = FirthLogisticRegression(backend=backend).fit(case.points, case.labels).lrt()
    return np.column_stack([np.append(model.coef_, model.intercept_), model.conf_int(method="pl"), model.lrt_pvalues_])
