"""Times linsep and its peers, and prints Markdown tables. docs/performance.md explains them."""

import argparse
import sys
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks import (
    accuracy,
    arrays,
    features,
    fewest_errors,
    firth,
    interfaces,
    many_classes,
    memory,
    pairs,
    peers,
    raw_columns,
    reading,
    serving,
    speed,
    stress,
    surfaces,
    text,
    tuned_logistic,
    verdicts,
    wide,
)
from benchmarks.data import InputSource
from benchmarks.timing import time_call
from linsep.runtime.allocator import configure_allocator


def build_suites(
    queries: Sequence[str] = accuracy.DEFAULT_QUERIES, peer_runner: pairs.PeerRunner | None = None
) -> dict[str, Callable[[InputSource], None]]:
    """Return the suites by name. `queries` are the /fit options that the accuracy suites compare."""
    return {
        "optima": arrays.check_known_optima,
        "speed-tables": speed.measure_real_tables,
        "speed-tall": speed.measure_tall_inputs,
        "speed-small": speed.measure_small_inputs,
        "speed-wide": speed.measure_wide_inputs,
        "speed-http": speed.measure_uploads,
        "many-classes": many_classes.measure_many_classes,
        "arrays": arrays.measure_large_inputs,
        "widest": arrays.measure_max_margin,
        "wide": wide.measure_wide_inputs,
        "surfaces": surfaces.measure_surfaces,
        "features": features.measure_options,
        "fewest": fewest_errors.compare_with_mip,
        "fewest-held-out": fewest_errors.compare_error_rates,
        "firth": firth.compare_with_firthmodels,
        "interfaces": interfaces.measure_interfaces,
        "methods": interfaces.measure_methods,
        "scaling": interfaces.measure_scaling,
        "reading": reading.measure_parsing,
        "memory": memory.measure_formats,
        "serving": serving.measure_serving,
        "stress": stress.measure_request_mix,
        "accuracy": partial(accuracy.compare_on_tables, queries=queries),
        "embeddings": partial(accuracy.compare_on_embeddings, queries=queries),
        "additive": partial(accuracy.compare_with_additive_model, queries=queries),
        "pairs": partial(pairs.compare_with_boosting, peers=peer_runner or pairs.PeerRunner({})),
        "tuned-logistic": tuned_logistic.compare_methods,
        "text": text.compare_accuracy,
        "banking77": raw_columns.compare_on_banking77,
        "raw-columns": raw_columns.measure_raw_tables,
        "million-features": text.measure_million_features,
        "verdicts": verdicts.compare_verdicts,
    }


def main() -> None:
    suite_names = list(build_suites())
    suite_list = ", ".join(["speed (every speed-*)", *suite_names])
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="DIRECTORY|SUITE", help=f"suites: {suite_list}; by default all")
    parser.add_argument("--only", default="", metavar="NAME,...", help="use only these data sets or kinds of input")
    parser.add_argument("--rows", type=int, help="maximum row count of each input, for a quick run")
    parser.add_argument("--fit", action="append", metavar="QUERY", help="linsep's options in the accuracy suites")
    peer_names = " or ".join(pairs.PEER_TITLES)
    parser.add_argument(
        "--peer-python", action="append", default=[], metavar="PEER=PYTHON", help=f"the interpreter of {peer_names}"
    )
    parser.add_argument(
        "--peer-results", type=Path, default=pairs.DEFAULT_RESULTS_PATH, metavar="FILE", help="stores their results"
    )
    arguments = parser.parse_intermixed_args()
    speed_suites = [name for name in suite_names if name.startswith("speed-")]
    targets = [name for target in arguments.targets for name in (speed_suites if target == "speed" else [target])]

    directories = [Path(target) for target in targets if target not in suite_names]
    if len(directories) > 1 or not all(directory.is_dir() for directory in directories):
        given = ", ".join(map(str, directories))
        parser.error(f"got {given}; expected at most one data directory, and any of the suites {suite_list}")
    if not directories:
        print("No data directory was given, so only generated inputs are used.")
    source = InputSource(
        directory=directories[0] if directories else None,
        selected_names=arguments.only.replace(",", " ").split(),
        max_rows=arguments.rows,
    )
    interpreters = {peer: path for peer, _, path in (argument.partition("=") for argument in arguments.peer_python)}
    if not (interpreters.keys() <= pairs.PEER_TITLES.keys() and all(interpreters.values())):
        parser.error(f"--peer-python got {', '.join(arguments.peer_python)}; expected PEER=PYTHON for {peer_names}")
    peer_runner = pairs.PeerRunner(interpreters, arguments.peer_results)
    suites = build_suites(arguments.fit or accuracy.DEFAULT_QUERIES, peer_runner)
    selected_suites = [target for target in targets if target in suites] or suite_names

    peers.suppress_warnings()
    # As in the service. The peers' processes are forked, so they inherit the setting.
    configure_allocator()
    failed_suites = []
    # One BLAS thread, as in the service. A forked child would also hang if OpenMP had already started threads.
    with threadpool_limits(1):
        for name in selected_suites:
            try:
                _, seconds = time_call(partial(suites[name], source))
                print(f"\n{name} took {seconds:.0f} s", file=sys.stderr)
            except Exception, SystemExit:
                # Continue with the remaining suites.
                traceback.print_exc()
                failed_suites.append(name)
    if failed_suites:
        sys.exit(f"These suites failed: {', '.join(failed_suites)}")


if __name__ == "__main__":
    main()
