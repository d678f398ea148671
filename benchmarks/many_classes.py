"""Times fits and verdicts on three or more classes against their targets. Proofs are verified outside the timing."""

import io
import json
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linprog
from sklearn.base import BaseEstimator
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import LinearSVC

from benchmarks import peers
from benchmarks.data import SEED, InputSource
from benchmarks.formats import MEDIA_TYPES, encode_table
from benchmarks.in_process import check_separability, fit_model, require_proof
from benchmarks.runner import THREAD_COUNTS, make_peer, measure_peer
from benchmarks.speed import Comparison, print_comparisons
from benchmarks.timing import format_duration, format_ratio, measure_call, print_table
from linsep.estimator import LinsepClassifier
from tests.inputs import Input
from tests.multiclass_inputs import generate_clusters, generate_linear_machine, generate_pinwheel

TEXT_FILES = ("banking77_train", "banking77_test")
SVC_C_GRID = (0.25, 1, 4)
"""A small grid around the best value, which favors the peer."""
SELECTION_FOLD_COUNT = 5
LOGISTIC_ALPHA = 0.05
"""Near the most accurate value. The default underfits."""

PAIRWISE_SHAPE = (20_000, 16, 26)
"""The rows, features and classes of the UCI letter recognition data."""
CLUSTER_SPREADS = (1.0, 0.4)
"""With the first, most pairs of classes are separable. With the second, none is."""
PAIRWISE_TABLES = ("pendigits", "optdigits", "page_blocks")

SCALING_SHAPE = (5000, 22)
SCALING_CLASS_COUNTS = (2, 3)
SCALING_CASES = [
    ("robust", 0.55),
    ("perceptron", 0.55),
    ("logistic", 0.55),
    ("auto", 0.55),
    ("/separability", 0.55),
    ("fewest-errors", 2.0),
    ("artificial", 2.0),
    ("gap", 2.0),
]
"""(method, spread of the clusters). The last three get separable classes: two need them, and on others the work of
`fewest-errors` is set by its budget."""
MAX_SCALING_RATIO = 25
MIN_SCALING_SECONDS = 0.5

JOINT_INPUTS = [
    (generate_linear_machine, 1000, 2, 3),
    (generate_pinwheel, 1000, 2, 3),
    (generate_clusters, 1000, 5, 3),
    (generate_linear_machine, 1000, 10, 5),
    (generate_pinwheel, 1000, 10, 5),
    (generate_linear_machine, 10_000, 10, 4),
]
"""(generator, rows, features, classes)"""
MAX_SEPARABLE_OBJECTIVE = 1e-6


def measure_many_classes(source: InputSource) -> None:
    _measure_text(source)
    pairwise = map(_compare_pairwise_fit, _load_pairwise_inputs(source))
    print_comparisons("method=robust, one versus one", "newton-cholesky", pairwise, min_target=2)
    tables = map(_compare_pairwise_fit, source.load_inputs(*PAIRWISE_TABLES))
    print_comparisons("The same on real tables", "newton-cholesky", tables)
    if source.is_selected("scaling"):
        _measure_scaling(source)
    if source.is_selected("joint"):
        cases = (generate(source.limit_rows(rows), *shape, seed=SEED) for generate, rows, *shape in JOINT_INPUTS)
        title = "/separability, with its pairs and jointly_separable"
        print_comparisons(title, "multicategory LP in linprog", map(_compare_joint_verdict, cases), min_target=2)


def _measure_text(source: InputSource) -> None:
    paths = source.find_files(*TEXT_FILES)
    if len(paths) < len(TEXT_FILES):
        return
    training, test = map(pd.read_csv, paths)
    training = training.sample(source.limit_rows(len(training)), random_state=SEED)
    vectorizer = TfidfVectorizer(sublinear_tf=True)
    labels, classes = pd.factorize(training["label"])
    case = Input("BANKING77", sparse.csr_array(vectorizer.fit_transform(training["text"])), labels)
    test_points = vectorizer.transform(test["text"])
    test_labels = classes.get_indexer(test["label"])

    def describe_quality(estimator: BaseEstimator) -> tuple[str, str]:
        has_probabilities = hasattr(estimator, "predict_proba")
        loss = f"{log_loss(test_labels, estimator.predict_proba(test_points)):.3f}" if has_probabilities else ""
        return f"{estimator.score(test_points, test_labels):.1%}", loss

    classifier, seconds = measure_call(partial(peers.fit_estimator, LinsepClassifier(method="auto"), case))
    model_json = json.dumps(classifier.model_).encode()
    body = io.BytesIO()
    dump_svmlight_file(case.points, case.labels, body, zero_based=False)
    require_proof(model_json, body.getvalue(), "text/x-libsvm")

    fold_count = len(classifier.model_["cross_validation"]["folds"])
    splitter = StratifiedKFold(SELECTION_FOLD_COUNT, shuffle=True, random_state=SEED)
    folds = list(splitter.split(case.points, labels))[:fold_count]
    # Newton's method with a Cholesky factorization would need a Hessian of 250 GB.
    logistic = {solver: LogisticRegression(alpha=LOGISTIC_ALPHA, solver=solver) for solver in ("lbfgs", "newton-cg")}
    svc = {"dual": GridSearchCV(LinearSVC(dual=True, tol=0.1), {"C": SVC_C_GRID}, cv=folds)}
    peer_solvers = {
        "LogisticRegression, one fit (target 1x)": logistic,
        f"LinearSVC, {len(SVC_C_GRID)} values of C on {fold_count} folds (target 2x)": svc,
    }

    def iter_rows() -> Iterator[tuple[str, ...]]:
        yield f"method=auto, {len(model_json) / 1e6:.1f} MB", format_duration(seconds), *describe_quality(classifier)
        for name, solvers in peer_solvers.items():
            measurement = measure_peer(peers.make_estimator_peer(solvers), case)
            estimator = peers.fit_estimator(solvers[measurement.configuration.name], case)
            yield name, measurement.format_cell(seconds), *describe_quality(estimator)

    print_table(f"{case} as word weights", ("fit", "time", "test accuracy", "test log loss"), iter_rows())


def _load_pairwise_inputs(source: InputSource) -> Iterator[Input]:
    row_count, feature_count, class_count = PAIRWISE_SHAPE
    if source.is_selected("classes"):
        for spread in CLUSTER_SPREADS:
            yield generate_clusters(source.limit_rows(row_count), feature_count, class_count, spread, SEED)


def _compare_pairwise_fit(case: Input) -> Comparison:
    classifier, seconds = measure_call(partial(peers.fit_estimator, LinsepClassifier(), case))
    model = classifier.model_
    require_proof(json.dumps(model).encode(), encode_table(case.to_frame(), "npy"), MEDIA_TYPES["npy"])
    separable_count = sum(pair["separable"] for pair in model["pairs"])
    name = f"{case}, {separable_count} of {len(model['pairs'])} pairs separable"
    return Comparison(name, seconds, measure_peer(peers.NEWTON_CHOLESKY, case))


def _measure_scaling(source: InputSource) -> None:
    row_count, feature_count = SCALING_SHAPE
    row_count = source.limit_rows(row_count)
    ratios = []

    def iter_rows() -> Iterator[list[str]]:
        for method, spread in SCALING_CASES:
            run = check_separability if method == "/separability" else partial(fit_model, method=method)
            cells = [method]
            for class_count in SCALING_CLASS_COUNTS:
                few, many = (
                    _measure_cpu_seconds(partial(run, generate_clusters(row_count, feature_count, count, spread, SEED)))
                    for count in (class_count, 10 * class_count)
                )
                ratios.append(many / few)
                cells.append(f"{format_duration(few)}, {format_duration(many)} ({format_ratio(many / few)})")
            yield cells

    header = ["method", *(f"{count} and {10 * count} classes" for count in SCALING_CLASS_COUNTS)]
    print_table(f"CPU time for ten times the classes, {row_count:,} x {feature_count}", header, iter_rows())
    outcome = "met" if max(ratios) <= MAX_SCALING_RATIO else "missed"
    print(f"\nLargest ratio: {max(ratios):.1f}x. The target of at most {MAX_SCALING_RATIO}x is {outcome}.")


def _measure_cpu_seconds(function: Callable[[], object]) -> float:
    """Return the least CPU time of runs that total MIN_SCALING_SECONDS."""
    durations: list[float] = []
    while sum(durations) < MIN_SCALING_SECONDS:
        start = time.process_time()
        function()
        durations.append(time.process_time() - start)
    return min(durations)


def _compare_joint_verdict(case: Input) -> Comparison:
    answer, seconds = measure_call(partial(check_separability, case))
    require_proof(answer.model_dump_json().encode(), encode_table(case.to_frame(), "npy"), MEDIA_TYPES["npy"])
    variants = {method: partial(_solve_multicategory_lp, method=method) for method in ("highs-ds", "highs-ipm")}
    peer = make_peer(variants, THREAD_COUNTS[:1])
    name = f"{case}, {answer.joint_certificate.kind}"
    return Comparison(name, seconds, measure_peer(peer, case, expected_objective=float(answer.jointly_separable)))


def _solve_multicategory_lp(case: Input, method: str) -> float:
    """Return 1 if the LP of Bennett and Mangasarian (1994) has the optimum 0, and otherwise 0.

    It minimizes the sum over classes and rivals of the mean of t_ij, subject to  s_own - s_rival + t_ij >= 1.
    """
    class_count = case.labels.max() + 1
    rows, rivals = np.nonzero(case.labels[:, None] != np.arange(class_count))
    x = np.column_stack([case.points, np.ones(len(case.labels))])[rows]
    width = x.shape[1]
    indptr = np.arange(0, x.size + 1, width)

    def build_block_rows(codes: np.ndarray) -> sparse.csr_array:
        indices = (codes[:, None] * width + np.arange(width)).ravel()
        return sparse.csr_array((x.ravel(), indices, indptr), shape=(len(rows), class_count * width))

    # The score of the last class is fixed at 0.
    deficits = (build_block_rows(rivals) - build_block_rows(case.labels[rows]))[:, :-width]
    weight_count = deficits.shape[1]
    result = linprog(
        np.append(np.zeros(weight_count), 1 / np.bincount(case.labels)[case.labels[rows]]),
        sparse.hstack([deficits, -sparse.eye_array(len(rows))]),
        -np.ones(len(rows)),
        bounds=np.repeat([[-np.inf, np.inf], [0, np.inf]], [weight_count, len(rows)], axis=0),
        method=method,
    )
    return float(result.fun < MAX_SEPARABLE_OBJECTIVE)
