"""Fits one peer on a CSV file, and prints its held-out probabilities as JSON.

Usage: python external_peer.py PEER TRAINING_CSV HELD_OUT_CSV

This script imports nothing from the project and runs on Python 3.11, since CatBoost has no build for Python 3.15.
"""

import json
import sys
import time
from importlib.metadata import version

import pandas as pd


def build_catboost(text_columns: list[str]) -> object:
    from catboost import CatBoostClassifier

    return CatBoostClassifier(cat_features=text_columns, thread_count=1, verbose=False, allow_writing_files=False)


def build_explainable_boosting(text_columns: list[str]) -> object:
    from interpret.glassbox import ExplainableBoostingClassifier

    return ExplainableBoostingClassifier(n_jobs=1)


BUILDERS = {"catboost": build_catboost, "interpret-core": build_explainable_boosting}
"""By distribution name. Each peer has its default parameters, on one thread."""


def main() -> None:
    peer, training_path, held_out_path = sys.argv[1:]
    training = pd.read_csv(training_path, low_memory=False)
    labels = training.pop(training.columns[-1])
    text_columns = list(training.select_dtypes(exclude=["number", "bool"]).columns)
    held_out = pd.read_csv(held_out_path, usecols=training.columns, dtype=dict.fromkeys(text_columns, str))
    for frame in (training, held_out):
        frame[text_columns] = frame[text_columns].fillna("missing").astype(str)

    estimator = BUILDERS[peer](text_columns)
    start = time.process_time()
    estimator.fit(training, labels)
    seconds = time.process_time() - start
    result = {
        "version": version(peer),
        "seconds": seconds,
        "classes": estimator.classes_.tolist(),
        "probabilities": estimator.predict_proba(held_out).tolist(),
    }
    json.dump(result, sys.stdout)


if __name__ == "__main__":
    main()
