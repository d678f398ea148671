"""The two studies, against a real server."""

import pytest
from sklearn.metrics import log_loss

from examples import breast_cancer, federalist
from linsep.client import Client
from tests.generated_papers import MARKER_WORDS, generate_papers, write_book

PAPERS = generate_papers(seed=0, word_count=2000)


@pytest.fixture
def client(server):
    with Client(server) as client:
        yield client


def test_the_breast_cancer_study_reproduces_the_published_accuracy(client, tmp_path):
    study = breast_cancer.run_study(client, repeats=5)
    all_features, penalized, published, best = study.models.values()
    assert (all_features.separable, all_features.objective) == (True, 0)
    assert published.objective == pytest.approx(0.181641, abs=1e-6)
    assert published.cross_validation.accuracy == pytest.approx(0.973, abs=0.004)
    assert (best.objective, best.search) == (pytest.approx(0.176525, abs=1e-6), "exact")
    assert penalized.cross_validation.accuracy > all_features.cross_validation.accuracy + 0.01
    samples = study.table[breast_cancer.PUBLISHED_FEATURES]
    probabilities = samples.apply(lambda row: breast_cancer.compute_malignancy_probability(published, row), axis=1)
    assert log_loss(study.table.label == "malignant", probabilities) < published.cross_validation.log_loss < 0.1
    breast_cancer.plot_study(study).savefig(tmp_path / "figure.png")


def test_the_published_words_attribute_all_disputed_papers_to_madison(client, tmp_path):
    experiments = federalist.run_study(client)
    assert all(experiment.model.separable for experiment in experiments.values())
    assert experiments["are, our, upon"].madison_count == experiments["to, upon, would"].madison_count == 12
    assert min(experiment.madison_count for experiment in experiments.values()) >= 10
    federalist.plot_study(experiments).savefig(tmp_path / "figure.png")


@pytest.fixture
def book_path(tmp_path):
    path = tmp_path / "papers.txt"
    path.write_text(write_book(PAPERS))
    return path


def test_the_papers_are_read_from_a_book_or_a_table(book_path, tmp_path):
    PAPERS.to_csv(tmp_path / "papers.csv")
    for path in (book_path, tmp_path / "papers.csv"):
        papers = federalist.read_papers(path)
        assert papers.text.str.strip().tolist() == PAPERS.text.tolist()
        assert papers.label.tolist() == PAPERS.label.tolist()


@pytest.mark.parametrize("name", ["method=auto", pytest.param("max_features=2", marks=pytest.mark.slow)])
def test_the_federalist_study_can_start_from_text(client, book_path, monkeypatch, name):
    monkeypatch.setattr(federalist, "TEXT_OPTIONS_BY_EXPERIMENT", {name: federalist.TEXT_OPTIONS_BY_EXPERIMENT[name]})
    experiment = federalist.run_study(client, book_path)[name]
    assert experiment.model.recipe.texts["text"].scheme == "rates"
    assert experiment.madison_count >= 11
    weights = experiment.model.effects[0].words
    assert max(weights, key=lambda word: abs(weights[word])) in MARKER_WORDS
