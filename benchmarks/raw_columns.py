"""Tables as they are saved: free text against scikit-learn's vectorizer, amounts, and authorship from raw text."""

import gzip
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.svm import LinearSVC

from benchmarks.data import SEED, InputSource
from benchmarks.formats import post_body
from benchmarks.serving import compare_throughput, start_peer_services
from benchmarks.timing import format_duration, format_megabytes, format_ratio, print_table, time_call
from tests.generated_papers import generate_papers
from tests.live import create_client, run_server

SVC_C_GRID = (0.3, 1, 3)
SVC_FOLD_COUNT = 3
INSURANCE_QUERY = "method=auto&cv=5&label=TARGET_FLAG&ignore=TARGET_AMT"
PAPER_WORD_COUNT = 2000
CORPUS_COUNT = 3


def compare_on_banking77(source: InputSource) -> None:
    """linsep's time is one request, from the bytes of the CSV to the stored model. The peer starts from a frame."""
    training_path = _find_file(source, "banking77_train.csv.gz")
    test_path = _find_file(source, "banking77_test.csv.gz")
    if training_path and test_path:
        header = ("BANKING77", "method=auto", "TF-IDF and LinearSVC, C by 3 folds", "result")
        with run_server() as server, create_client(server.url) as http:
            print_table("Free text from a raw CSV", header, _iter_banking_rows(http, training_path, test_path))


def _iter_banking_rows(http: httpx.Client, training_path: Path, test_path: Path) -> Iterator[tuple[object, ...]]:
    training = pd.read_csv(training_path)
    test = pd.read_csv(test_path)
    body = gzip.decompress(training_path.read_bytes())
    response, seconds = time_call(partial(post_body, http, "/fit?method=auto", body, "CSV"))
    model_id = response.json()["model_id"]
    peer, peer_seconds = time_call(partial(_fit_peer, training))
    yield "Fit", format_duration(seconds), format_duration(peer_seconds), format_ratio(peer_seconds / seconds)

    labels = _predict_labels(http, model_id, gzip.decompress(test_path.read_bytes()))
    accuracies = [f"{np.mean(predicted == test.label):.2%}" for predicted in (labels, peer.predict(test.text))]
    yield "Test accuracy", *accuracies, ""
    yield "Model", format_megabytes(len(response.content)), "", ""

    median_text = test.text[test.text.str.len().argsort()].iloc[len(test) // 2]
    row_body = json.dumps({"model_id": model_id, "points": [{"text": median_text}]}).encode()
    with start_peer_services({"text": peer}, {"text": str}) as peer_clients:
        yield "One row to /predict", *compare_throughput(http, peer_clients, "predict_text", row_body)


def _fit_peer(training: pd.DataFrame) -> Pipeline:
    """The vectorizer is fitted once, outside the search, which favors the peer's time."""
    vectorizer = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=2),
    )
    search = GridSearchCV(LinearSVC(), {"C": SVC_C_GRID}, cv=SVC_FOLD_COUNT)
    classifier = search.fit(vectorizer.fit_transform(training.text), training.label).best_estimator_
    # In this order a sparse row is multiplied by the coefficients without a copy of them.
    classifier.coef_ = np.asfortranarray(classifier.coef_)
    return make_pipeline(vectorizer, classifier)


def measure_raw_tables(source: InputSource) -> None:
    with run_server() as server, create_client(server.url) as http:
        insurance_path = _find_file(source, "insurance.csv")
        if insurance_path:
            header = ("insurance.csv", "columns", "held-out AUC", "a fit")
            print_table("Amounts", header, _iter_insurance_rows(http, insurance_path.read_bytes()))
        header = ("generated papers", "scheme", "held-out accuracy", "disputed to Madison", "a fit")
        print_table("Authorship from raw text, with method=auto", header, _iter_authorship_rows(http))


def _iter_insurance_rows(http: httpx.Client, body: bytes) -> Iterator[tuple[object, ...]]:
    def fit_row(query: str) -> tuple[dict[str, Any], tuple[object, ...]]:
        response, seconds = time_call(partial(post_body, http, f"/fit?{query}", body, "CSV"))
        model = response.json()
        column_count = sum("columns" not in effect for effect in model["effects"])
        return model, (column_count, f"{model['cross_validation']['auc']:.3f}", format_duration(seconds))

    model, cells = fit_row(INSURANCE_QUERY)
    amounts = list(model["recipe"]["amounts"])
    yield f"With {', '.join(amounts)}", *cells
    yield "Without them", *fit_row(",".join([INSURANCE_QUERY, *amounts]))[1]


def _iter_authorship_rows(http: httpx.Client) -> Iterator[tuple[object, ...]]:
    for seed in range(SEED, SEED + CORPUS_COUNT):
        papers = generate_papers(seed, PAPER_WORD_COUNT)
        body = papers[papers.label.isin(["Hamilton", "Madison"])].to_csv(index=False).encode()
        response, seconds = time_call(partial(post_body, http, "/fit?method=auto", body, "CSV"))
        model = response.json()
        labels = _predict_labels(http, model["model_id"], papers[papers.label == "disputed"].to_csv().encode())
        yield (
            f"Seed {seed}",
            model["recipe"]["texts"]["text"]["scheme"],
            f"{model['cross_validation']['accuracy']:.1%}",
            f"{np.sum(labels == 'Madison')} of {len(labels)}",
            format_duration(seconds),
        )


def _predict_labels(http: httpx.Client, model_id: str, body: bytes) -> np.ndarray:
    return np.array(post_body(http, f"/predict?model_id={model_id}", body, "CSV").json()["labels"])


def _find_file(source: InputSource, name: str) -> Path | None:
    return next(source.directory.glob(f"**/{name}"), None) if source.directory else None
