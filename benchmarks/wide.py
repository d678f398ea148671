"""Times fits with many features, sparse rows or many classes."""

import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from benchmarks import peers
from benchmarks.arrays import load_embedding_inputs
from benchmarks.data import SEED, InputSource, encode_labels
from benchmarks.exact_peers import DUAL_IN_HIGHS
from benchmarks.in_process import compute_verdict, fit_model
from benchmarks.runner import Peer, measure_peer
from benchmarks.timing import format_duration, format_megabytes, measure_call, print_table
from linsep.schemas.model import Model
from tests.inputs import Input, generate_text_input

# In HiGHS, the interior point method is fastest on dense rows, and the simplex method with presolve on sparse rows.
DENSE_DUAL = [configuration for configuration in DUAL_IN_HIGHS if str(configuration) == "ipm, presolve off, 1 thread"]
SPARSE_DUAL = [configuration for configuration in DUAL_IN_HIGHS if configuration.name == "simplex, presolve on"]
DUAL_TIMEOUT_FACTOR = 6
"""The timeout of HiGHS, as a multiple of linsep's time."""
DENSE_INPUTS = [("gaussian", 10_000, 1000), ("pixels", 5400, 784), ("rectified", 3000, 384)]
FREQUENT_WORD_COUNT = 500
CONFLICTING_ROW_COUNT = 20


def measure_wide_inputs(source: InputSource) -> None:
    dense_inputs = chain(source.generate_inputs(*DENSE_INPUTS), load_embedding_inputs(source))
    header = ("input", "linsep", "newton-cholesky", "whole dual")
    print_table("Wide", header, map(_measure_dense_input, dense_inputs))
    header = ("input", "linsep", "peak memory", "whole sparse dual")
    print_table("Sparse", header, map(_measure_sparse_input, _load_news_inputs(source)))
    header = ("input", "separable", "linsep", "peak memory")
    print_table("The verdict alone", header, map(_measure_verdict, _generate_text_inputs(source)))


def _measure_dense_input(case: Input) -> tuple[object, ...]:
    model, seconds = measure_call(partial(fit_model, case))
    dual_cell = _measure_dual(DENSE_DUAL, case, model, seconds)
    return case, format_duration(seconds), measure_peer(peers.NEWTON_CHOLESKY, case).format_cell(seconds), dual_cell


def _measure_sparse_input(case: Input) -> tuple[object, ...]:
    fit = partial(fit_model, case)
    model, seconds = measure_call(fit)
    dual_cell = _measure_dual(SPARSE_DUAL, case, model, seconds)
    return case, format_duration(seconds), format_megabytes(_measure_peak_allocation(fit)), dual_cell


def _measure_dual(peer: Peer, case: Input, model: Model, linsep_seconds: float) -> str:
    """Return the table cell of HiGHS, which is empty for more than two classes."""
    if model.pairs is not None:
        return ""
    return measure_peer(peer, case, model.objective, DUAL_TIMEOUT_FACTOR * linsep_seconds).format_cell(linsep_seconds)


def _measure_verdict(case: Input) -> tuple[object, ...]:
    decide = partial(compute_verdict, case)
    separable, seconds = measure_call(decide)
    return case, separable, format_duration(seconds), format_megabytes(_measure_peak_allocation(decide))


def _measure_peak_allocation(function: Callable[[], object]) -> int:
    """Return the peak bytes that Python and NumPy allocate during `function`, excluding its input."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _generate_text_inputs(source: InputSource) -> Iterator[Input]:
    if source.is_selected("text"):
        for row_count in (20_000, 200_000):
            yield generate_text_input(source.limit_rows(row_count), 1_000_000, seed=SEED)


def _load_news_inputs(source: InputSource) -> Iterator[Input]:
    for path in source.find_files("ag_news_tfidf.svm"):
        all_points, all_labels = load_svmlight_file(str(path))
        row_count = source.limit_rows(len(all_labels))
        points = sparse.csr_array(all_points)[:row_count]
        labels = encode_labels(all_labels[:row_count])
        binary = Input("news, one class", points, (labels == 0).astype(np.intp))
        yield binary
        yield Input("news, four classes", points, labels)

        frequent_words = np.sort(np.argsort(-np.bincount(points.indices))[:FREQUENT_WORD_COUNT])
        yield replace(binary, name="news, few words", points=points[:, frequent_words])

        # Repeat the first rows with the opposite label.
        rows = np.append(np.arange(row_count), np.arange(CONFLICTING_ROW_COUNT))
        conflicting_labels = np.append(binary.labels, 1 - binary.labels[:CONFLICTING_ROW_COUNT])
        yield Input("news, conflicting rows", points[rows], conflicting_labels)
