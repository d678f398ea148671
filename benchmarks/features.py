"""Times options and routes in process, against the closest equivalent in SciPy, HiGHS or scikit-learn."""

from collections.abc import Callable, Iterator
from functools import partial

from sklearn.base import BaseEstimator
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import cross_val_score
from sklearn.svm import LinearSVC

from benchmarks import peers
from benchmarks.data import InputSource
from benchmarks.exact_peers import DUAL_IN_HIGHS, GAP_IN_LINPROG
from benchmarks.in_process import check_separability, fit_model
from benchmarks.runner import Peer, make_peer, measure_peer
from benchmarks.timing import format_duration, measure_seconds, print_table
from tests.inputs import Input

PENALTY = 0.01


def measure_options(source: InputSource) -> None:
    print_table("Options and routes", ("work", "input", "linsep", "peer", "its time"), _iter_rows(source))


def _iter_rows(source: InputSource) -> Iterator[tuple[object, ...]]:
    for case in list(source.load_inputs("magic_gamma")) or source.generate_inputs(("mixed", 20_000, 10)):
        for option, value, peer_name, peer in _list_option_peers(case):
            fit = partial(fit_model, case, **{option: value})
            yield _compare_with_peer(f"{option}={value}", case, fit, peer_name, peer)
        decide = partial(check_separability, case)
        peer_name = "whole dual in HiGHS (verdict only)"
        yield _compare_with_peer("/separability", case, decide, peer_name, DUAL_IN_HIGHS, fit_model(case).objective)
    for case in source.generate_inputs(("separable", 20_000, 20)):
        fit = partial(fit_model, case, method="gap")
        yield _compare_with_peer("method=gap", case, fit, "linprog", GAP_IN_LINPROG, fit().objective)


def _list_option_peers(case: Input) -> list[tuple[str, object, str, Peer]]:
    """Return (option, value, peer name, peer) for each option that is timed."""
    l1_svc = peers.add_scaler(LinearSVC(penalty="l1", C=1 / (PENALTY * len(case.labels))))
    # Class-balanced like the robust program, and tuned for the same metric as linsep's penalty.
    tuned = peers.make_logistic_solvers(LogisticRegressionCV, class_weight="balanced", scoring="balanced_accuracy")
    solvers = peers.make_logistic_solvers()
    cross_validators = {name: partial(_cross_validate_and_fit, estimator) for name, estimator in solvers.items()}
    selectors = {
        name: SequentialFeatureSelector(estimator, n_features_to_select=3) for name, estimator in solvers.items()
    }
    return [
        ("penalty", PENALTY, "LinearSVC, 1-norm", peers.make_estimator_peer({"primal": l1_svc}, thread_counts=[1])),
        ("penalty", "auto", "LogisticRegressionCV", peers.make_estimator_peer(tuned)),
        ("cv", 5, "cross_val_score and a fit, LogisticRegression", make_peer(cross_validators)),
        ("max_features", 3, "SequentialFeatureSelector", peers.make_estimator_peer(selectors)),
    ]


def _compare_with_peer(
    title: str,
    case: Input,
    run_linsep: Callable[[], object],
    peer_name: str,
    peer: Peer,
    expected_objective: float | None = None,
) -> tuple[object, ...]:
    seconds = measure_seconds(run_linsep)
    measurement = measure_peer(peer, case, expected_objective)
    return title, case, format_duration(seconds), peer_name, measurement.format_cell(seconds)


def _cross_validate_and_fit(estimator: BaseEstimator, case: Input) -> None:
    cross_val_score(estimator, case.points, case.labels, error_score="raise")
    peers.fit_estimator(estimator, case)
