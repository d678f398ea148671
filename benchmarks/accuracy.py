"""Held-out accuracy on raw tables, with the same five stratified folds for linsep and every peer."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import numpy as np
from joblib import parallel_config
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline

from benchmarks import peers
from benchmarks.data import SEED, InputSource, RawTable
from benchmarks.formats import RequestFailed, require_success
from benchmarks.held_out import WARM_UP_INPUT, Fold, Metrics, Subset, average_metrics, evaluate_linsep, evaluate_peer
from benchmarks.runner import CORE_COUNT, Configuration
from benchmarks.timing import format_duration, print_table
from tests.calls import encode_npy
from tests.inputs import Input
from tests.live import create_client, run_server

TABLE_NAMES = (
    *("wdbc", "sonar", "ionosphere", "pima", "cleveland", "spambase", "mammography", "magic_gamma"),
    *("adult_train", "telco", "credit-g", "hypothyroid"),
)
DEFAULT_QUERIES = ("method=auto", "method=robust&probabilities=true")
FOLD_COUNT = 5
LABEL_NOISE_FRACTION = 0.05
ADDITIVE_MAX_ROWS = 1000
"""On a larger table, the additive model is so slow that only the first fold is used."""
MAX_ITERATIONS = 1000
"""High enough for lbfgs to converge, since these suites measure its accuracy."""

type Evaluators = Mapping[str, Callable[[Sequence[Fold]], Metrics]]
"""By classifier name. For linsep, the name is the /fit query."""
type Results = dict[str, dict[str, Metrics]]
"""By table name, then by classifier name."""


def format_percent(fraction: float) -> str:
    return "" if math.isnan(fraction) else f"{100 * fraction:.1f}"


def _format_auc(metrics: Metrics) -> str:
    return format_percent(metrics.auc) or metrics.remark


def _format_log_loss(metrics: Metrics) -> str:
    return "" if math.isnan(metrics.log_loss) else f"{metrics.log_loss:.3f}"


def _format_fit_time(metrics: Metrics) -> str:
    return "" if math.isnan(metrics.seconds) else f"{format_duration(metrics.seconds)} {metrics.remark}".strip()


METRIC_FORMATTERS = {"AUC, %": _format_auc, "log loss": _format_log_loss, "time of a fit": _format_fit_time}


def compare_on_tables(source: InputSource, queries: Sequence[str] = DEFAULT_QUERIES) -> None:
    logistic_solvers = peers.make_logistic_solvers(add_preprocessing=peers.add_column_encoder, max_iter=MAX_ITERATIONS)
    boosting = HistGradientBoostingClassifier(categorical_features="from_dtype", random_state=SEED)
    peer_evaluators = {
        "LogisticRegression": partial(evaluate_peer, peers.make_estimator_peer(logistic_solvers)),
        "HistGradientBoosting": partial(evaluate_peer, peers.make_estimator_peer({"": boosting})),
    }
    table_folds = ((str(table), split_table(table)) for table in _load_tables(source))
    with _start_linsep(queries) as linsep_evaluators:
        results = _compare_classifiers("Held out", linsep_evaluators | peer_evaluators, table_folds)
    first_query_results = {name: by_classifier[queries[0]] for name, by_classifier in results.items()}
    header = ("input", "estimated accuracy, %", "held out", "estimated AUC, %", "held out")
    print_table(f"The estimates of {queries[0]}", header, _iter_estimate_rows(first_query_results))
    _exit_on_failure(results, queries)


def compare_with_additive_model(source: InputSource, queries: Sequence[str] = DEFAULT_QUERIES) -> None:
    if not find_spec("interpret"):
        print("\nThe additive model is skipped. It requires `pip install -c constraints.txt interpret-core`.")
        return
    from interpret.glassbox import ExplainableBoostingClassifier

    def fit_additive_model(case: Input) -> ExplainableBoostingClassifier:
        estimator = ExplainableBoostingClassifier(interactions=0, n_jobs=CORE_COUNT, random_state=SEED)
        # It boosts 14 independent bags in a Python loop, so it is fastest with one process per core.
        with parallel_config("loky"):
            return peers.fit_estimator(estimator, case)

    def iter_table_folds() -> Iterator[tuple[str, list[Fold]]]:
        for table in _load_tables(source):
            folds = split_table(table)
            if len(table.lines) <= ADDITIVE_MAX_ROWS:
                yield str(table), folds
            else:
                yield f"{table}, one fold", folds[:1]

    peer = [Configuration("", fit_additive_model, CORE_COUNT)]
    with _start_linsep(queries[:1]) as linsep_evaluators:
        evaluators = linsep_evaluators | {"InterpretML, no interactions": partial(evaluate_peer, peer)}
        results = _compare_classifiers("Compared with an additive model", evaluators, iter_table_folds())
    _exit_on_failure(results, queries[:1])


def compare_on_embeddings(source: InputSource, queries: Sequence[str] = DEFAULT_QUERIES) -> None:
    tuned_solvers = peers.make_logistic_solvers(
        LogisticRegressionCV,
        add_preprocessing=make_pipeline,  # No scaler: all dimensions of an embedding share one scale.
        alphas=np.logspace(1, -2, 7),
        cv=3,
        scoring="neg_log_loss",
        max_iter=MAX_ITERATIONS,
    )
    peer_evaluators = {"LogisticRegressionCV": partial(evaluate_peer, peers.make_estimator_peer(tuned_solvers))}
    results: Results = {}

    def iter_rows(evaluators: Evaluators) -> Iterator[tuple[object, ...]]:
        for case in source.load_embeddings():
            for noise_fraction in (0, LABEL_NOISE_FRACTION):
                by_classifier = _evaluate_classifiers(evaluators, _split_embeddings(case, noise_fraction))
                results[f"{noise_fraction:.0%} flipped"] = by_classifier
                for name, metrics in by_classifier.items():
                    accuracies = map(format_percent, (metrics.accuracy, metrics.estimated_accuracy))
                    cells = (formatter(metrics) for formatter in METRIC_FORMATTERS.values())
                    yield case, f"{noise_fraction:.0%}", name, *accuracies, *cells

    header = ("input", "labels flipped", "classifier", "accuracy, %", "its estimate", *METRIC_FORMATTERS)
    with _start_linsep(queries[:1]) as linsep_evaluators:
        print_table("Held-out embeddings", header, iter_rows(linsep_evaluators | peer_evaluators))
    _exit_on_failure(results, queries[:1])


@contextmanager
def _start_linsep(queries: Sequence[str]) -> Iterator[dict[str, Callable[[Sequence[Fold]], Metrics]]]:
    """Start a server, and yield an evaluator for each of `queries`."""

    def evaluate_query(query: str, folds: Sequence[Fold]) -> Metrics:
        try:
            return evaluate_linsep(http, query, folds)
        except RequestFailed as error:
            return Metrics(remark=f"failed: {error}")

    with run_server() as server, create_client(server.url) as http:
        # Warm up the workers before timing, as for the peers.
        warm_up_csv = WARM_UP_INPUT.points.assign(label=WARM_UP_INPUT.labels).to_csv(index=False)
        for query in [*queries] * CORE_COUNT:
            require_success(http.post(f"/fit?{query}", files={"file": ("warm.csv", warm_up_csv)}))
        yield {query: partial(evaluate_query, query) for query in queries}


def _load_tables(source: InputSource) -> Iterator[RawTable]:
    """Load the tables of TABLE_NAMES, or every CSV file if the directory has none of them."""
    if source.directory is None or replace(source, selected_names=()).find_files(*TABLE_NAMES):
        return source.load_tables(*TABLE_NAMES)
    return source.load_tables(*sorted(path.stem for path in source.directory.glob("*.csv")))


def _split_rows(labels: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    return StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=SEED).split(labels, labels)


def split_table(table: RawTable) -> list[Fold]:
    classes, class_indices = np.unique(table.labels, return_inverse=True)

    def make_subset(rows: np.ndarray) -> Subset:
        subtable = table.take_rows(rows)
        parsed = Input(table.path.stem, subtable.frame, class_indices[rows])
        return Subset((table.path.name, subtable.to_bytes()), parsed)

    return [
        Fold(make_subset(training_rows), make_subset(held_out_rows), classes.tolist())
        for training_rows, held_out_rows in _split_rows(class_indices)
    ]


def _split_embeddings(case: Input, noise_fraction: float) -> list[Fold]:
    """Return folds in which `noise_fraction` of the training labels are changed to another class at random."""
    rng = np.random.default_rng(SEED)
    row_count = len(case.labels)
    class_count = case.labels.max() + 1
    is_flipped = rng.permutation(row_count) < noise_fraction * row_count
    other_labels = (case.labels + rng.integers(1, class_count, row_count)) % class_count
    noisy_labels = np.where(is_flipped, other_labels, case.labels)
    labelled_points = np.column_stack([case.points, noisy_labels])

    def make_subset(rows: np.ndarray, file_matrix: np.ndarray, labels: np.ndarray) -> Subset:
        file = (f"{case.name}.npy", encode_npy(file_matrix[rows].astype(np.float32)))
        return Subset(file, Input(case.name, case.points[rows], labels[rows]))

    return [
        Fold(
            training=make_subset(training_rows, labelled_points, noisy_labels),
            held_out=make_subset(held_out_rows, case.points, case.labels),
            classes=range(class_count),
        )
        for training_rows, held_out_rows in _split_rows(case.labels)
    ]


def _evaluate_classifiers(evaluators: Evaluators, folds: Sequence[Fold]) -> dict[str, Metrics]:
    return {name: evaluate(folds) for name, evaluate in evaluators.items()}


def _compare_classifiers(title: str, evaluators: Evaluators, table_folds: Iterator[tuple[str, list[Fold]]]) -> Results:
    """Print one table for each metric, and return the results, with their means under the name "mean"."""
    results: Results = {}

    def evaluate_tables() -> Iterator[tuple[str, dict[str, Metrics]]]:
        for table_name, folds in table_folds:
            results[table_name] = _evaluate_classifiers(evaluators, folds)
            yield table_name, results[table_name]
        if results:
            results["mean"] = {name: average_metrics([row[name] for row in results.values()]) for name in evaluators}
            yield "mean", results["mean"]

    for metric_name, formatter in METRIC_FORMATTERS.items():
        # The first table is printed as the results are computed. The others reuse them.
        entries = results.items() if results else evaluate_tables()
        rows = ((table_name, *map(formatter, by_classifier.values())) for table_name, by_classifier in entries)
        print_table(f"{title}: {metric_name}", ("input", *evaluators), rows)
    return results


def _iter_estimate_rows(results: Mapping[str, Metrics]) -> Iterator[tuple[str, ...]]:
    """Yield linsep's cross-validation estimates with the held-out values, and then their mean absolute error."""
    for name, metrics in results.items():
        values = (metrics.estimated_accuracy, metrics.accuracy, metrics.estimated_auc, metrics.auc)
        yield name, *map(format_percent, values)
    table_metrics = [metrics for name, metrics in results.items() if name != "mean"]
    if table_metrics:
        accuracy_error = np.mean([abs(metrics.estimated_accuracy - metrics.accuracy) for metrics in table_metrics])
        auc_error = np.mean([abs(metrics.estimated_auc - metrics.auc) for metrics in table_metrics])
        yield "mean absolute error", format_percent(accuracy_error), "", format_percent(auc_error), ""


def _exit_on_failure(results: Results, queries: Sequence[str]) -> None:
    failed_inputs = [name for name, row in results.items() if any(row[query].remark for query in queries)]
    if failed_inputs:
        raise SystemExit(f"linsep failed on these inputs: {', '.join(failed_inputs)}")
