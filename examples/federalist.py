"""Who wrote the 12 disputed Federalist papers, after Bosch and Smith (1998).

    python -m examples.federalist [FIGURE.png] [--papers FILE]

The table gives each paper's use of Mosteller and Wallace's 70 function words, per 1,000 words, counted from the
public-domain text of Hamilton, Madison and Jay. With `--papers`, the service counts the words itself.
"""

import argparse
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from examples.plotting import NEGATIVE_STYLE, POSITIVE_STYLE, UNLABELLED_STYLE, create_figure
from linsep.client import Client
from linsep.schemas.model import Model

TABLE_PATH = Path(__file__).with_name("federalist_rates_from_text.csv")
OPTIONS_BY_EXPERIMENT = {
    "are, our, upon": {"features": ["are", "our", "upon"]},
    "to, upon, would": {"features": ["to", "upon", "would"]},
    "all 70 words": {},
    "max_features=2": {"max_features": 2},
    "max_features=3": {"max_features": 3},
}
TEXT_OPTIONS_BY_EXPERIMENT = {
    "method=auto": {"method": "auto", "text": ["text"]},
    "frequent words": {"text": ["text"]},
    "max_features=2": {"text": ["text"], "max_features": 2},
}
PAPER_HEADING = re.compile(r"^\W*FEDERALIST\.? No\.? (\d+)\W*$", re.MULTILINE | re.IGNORECASE)
# The lines before the salutation name the author, and the footnotes follow the signature.
PAPER_BODY = re.compile(r"To the People of the State of New.York\W*(.*?)(?:^\s*PUBLIUS\b|\Z)", re.DOTALL | re.MULTILINE)
STYLES_BY_LABEL = {"Hamilton": NEGATIVE_STYLE, "disputed": UNLABELLED_STYLE, "Madison": POSITIVE_STYLE}


@dataclass(frozen=True)
class Experiment:
    model: Model
    papers: pd.DataFrame
    """Each paper's label, predicted author and score."""

    @property
    def madison_count(self) -> int:
        """The number of disputed papers that the model attributes to Madison."""
        return int(((self.papers.label == "disputed") & (self.papers.author == "Madison")).sum())

    @property
    def disputed_count(self) -> int:
        return int((self.papers.label == "disputed").sum())


def read_papers(path: Path) -> pd.DataFrame:
    """Return `text` and `label` for each paper, from a CSV with those columns or from the plain text of the book."""
    if path.suffix.lower() == ".csv":
        return pd.read_csv(path, usecols=["text", "label"])
    _, *parts = PAPER_HEADING.split(path.read_text("utf-8"))
    texts: dict[int, str] = {}
    for number, paper in zip(parts[::2], parts[1::2], strict=True):
        if body := PAPER_BODY.search(paper):
            texts.setdefault(int(number), body[1])
    if not texts:
        raise SystemExit(f"{path} has no paper: expected a line 'FEDERALIST No. 1', and later 'To the People of ...'.")
    labels = pd.read_csv(TABLE_PATH, index_col="paper").label
    return pd.DataFrame({"text": texts}).join(labels, how="inner")


def run_study(client: Client, papers_path: Path | None = None) -> dict[str, Experiment]:
    """Start from the text in `papers_path`, or by default from the table of rates."""
    table = pd.read_csv(TABLE_PATH, index_col="paper") if papers_path is None else read_papers(papers_path)
    options_by_experiment = OPTIONS_BY_EXPERIMENT if papers_path is None else TEXT_OPTIONS_BY_EXPERIMENT
    training_table = table[table.label.isin(["Hamilton", "Madison"])]
    experiments = {}
    for name, options in options_by_experiment.items():
        model = client.fit(training_table, **options)
        prediction = client.predict(model, table)
        client.delete_model(model)
        experiments[name] = Experiment(
            model, table[["label"]].assign(author=prediction.labels, score=prediction.scores)
        )
    return experiments


def plot_study(experiments: dict[str, Experiment]) -> Figure:
    figure, panels = create_figure(len(experiments))
    for axes, (name, experiment) in zip(panels, experiments.items(), strict=True):
        for y, (label, style) in enumerate(STYLES_BY_LABEL.items()):
            scores = experiment.papers.score[experiment.papers.label == label]
            axes.scatter(scores, [y] * len(scores), s=20, **style)
        axes.axvline(0, color="black", linewidth=1)
        words = f" ({', '.join(experiment.model.selected)})" if experiment.model.selected else ""
        attribution = f"{experiment.madison_count} of {experiment.disputed_count} to Madison"
        axes.set_title(f"{name}{words}: {attribution}", loc="left", fontsize=10)
        axes.set_yticks(range(3), list(STYLES_BY_LABEL))
        axes.set_ylim(-0.6, 2.6)
    panels[-1].set_xlabel("score (above 0 is Madison)")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m examples.federalist")
    parser.add_argument("figure", nargs="?", help="the image file to write")
    parser.add_argument("--papers", type=Path, help="the book as plain text, or a CSV with the columns text and label")
    arguments = parser.parse_args()
    with Client() as client:
        experiments = run_study(client, arguments.papers)
    for name, experiment in experiments.items():
        words = ", ".join(experiment.model.selected or [])
        attribution = f"{experiment.madison_count} of {experiment.disputed_count} to Madison"
        print(f"{name:16} separable={experiment.model.separable}  {attribution}  {words}".rstrip())
    if arguments.figure:
        plot_study(experiments).savefig(arguments.figure)


if __name__ == "__main__":
    main()
