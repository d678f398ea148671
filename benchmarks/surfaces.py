"""Times `degree` against PolynomialFeatures with linprog, and measures what `optimum_certificate` adds to a fit."""

import json
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from benchmarks import peers
from benchmarks.data import InputSource
from benchmarks.exact_peers import PRIMAL_IN_LINPROG
from benchmarks.formats import MEDIA_TYPES, encode_table
from benchmarks.in_process import require_proof, time_optimum_certificate
from benchmarks.runner import Configuration, measure_peer
from benchmarks.speed import Comparison, print_comparisons
from benchmarks.timing import format_duration, measure_call, print_table
from linsep.estimator import LinsepClassifier
from tests.inputs import Input
from tests.surface_inputs import generate_shell

SHELLS = [(1000, 2, 2, 0), (1000, 2, 2, 0.3), (1000, 5, 2, 0), (1000, 3, 3, 0.3), (10_000, 3, 2, 0), (5000, 6, 2, 0.3)]
"""(rows, features, degree, noise). Without noise a shell is separable."""
REAL_TABLES = {"banknote": 2, "mammography": 2}
"""The degree for each data set."""
TARGET_RATIO = 2
CERTIFICATE_INPUTS = [("gaussian", 40, 3), ("gaussian", 1000, 10), ("gaussian", 100_000, 30)]
CERTIFICATE_TABLES = ("pima", "banknote", "spambase", "magic_gamma", "skin")
MAX_CERTIFICATE_FRACTION = 0.05
MIN_CERTIFICATE_SECONDS = 0.5


def measure_surfaces(source: InputSource) -> None:
    comparisons = (_compare_with_linprog(case, degree) for case, degree in _load_cases(source))
    print_comparisons("Polynomial surfaces", "PolynomialFeatures, linprog", comparisons, min_target=TARGET_RATIO)
    _measure_certificates(source)


def _load_cases(source: InputSource) -> Iterator[tuple[Input, int]]:
    if source.is_selected("shell"):
        for row_count, feature_count, degree, noise in SHELLS:
            yield generate_shell(source.limit_rows(row_count), feature_count, noise=noise), degree
    for name, degree in REAL_TABLES.items():
        yield from ((case, degree) for case in source.load_inputs(name))


def _compare_with_linprog(case: Input, degree: int) -> Comparison:
    """Both sides start from the raw columns and reach the same optimum. linsep's proof is verified afterwards."""

    def expand_and_solve(configuration: Configuration, case: Input) -> float:
        products = PolynomialFeatures(degree, include_bias=False).fit_transform(
            StandardScaler().fit_transform(case.points)
        )
        return configuration.run(replace(case, points=products))

    classifier, seconds = measure_call(partial(peers.fit_estimator, LinsepClassifier(degree=degree), case))
    model = classifier.model_
    require_proof(json.dumps(model).encode(), encode_table(case.to_frame(), "npy"), MEDIA_TYPES["npy"])
    peer = [replace(configuration, run=partial(expand_and_solve, configuration)) for configuration in PRIMAL_IN_LINPROG]
    name = f"{case}, degree {degree}, {'separable' if model['separable'] else 'inseparable'}"
    return Comparison(name, seconds, measure_peer(peer, case, model["objective"]))


def _measure_certificates(source: InputSource) -> None:
    fractions = []

    def iter_rows() -> Iterator[tuple[str, ...]]:
        for case in chain(source.generate_inputs(*CERTIFICATE_INPUTS), source.load_inputs(*CERTIFICATE_TABLES)):
            timings = [time_optimum_certificate(case)]
            end = time.perf_counter() + MIN_CERTIFICATE_SECONDS
            while time.perf_counter() < end:
                timings.append(time_optimum_certificate(case))
            fit_seconds, certificate_seconds = map(min, zip(*timings, strict=True))
            fractions.append(certificate_seconds / (fit_seconds - certificate_seconds))
            yield str(case), format_duration(fit_seconds), format_duration(certificate_seconds), f"{fractions[-1]:.1%}"

    print_table("The cost of optimum_certificate", ("input", "fit", "certificate", "added"), iter_rows())
    if fractions:
        outcome = "met" if max(fractions) < MAX_CERTIFICATE_FRACTION else "missed"
        print(f"\nLargest: {max(fractions):.1%}. The target of under {MAX_CERTIFICATE_FRACTION:.0%} is {outcome}.")
