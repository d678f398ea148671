"""Breast cancer diagnosis from cell nuclei, after Mangasarian, Street and Wolberg (1995).

    python -m examples.breast_cancer [FIGURE.png]

The data is scikit-learn's copy of WDBC: 569 samples, measured and diagnosed by Wolberg, Street and Mangasarian.
"""

import math
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.datasets import load_breast_cancer

from examples.plotting import NEGATIVE_STYLE, POSITIVE_STYLE, create_figure
from linsep.client import Client
from linsep.schemas.model import Model

PUBLISHED_FEATURES = ["worst area", "worst smoothness", "mean texture"]
BORDERLINE_SAMPLE = {"worst area": 850, "worst smoothness": 0.135, "mean texture": 19}


@dataclass(frozen=True)
class Study:
    table: pd.DataFrame
    models: dict[str, Model]


def run_study(client: Client, repeats: int = 10) -> Study:
    dataset = load_breast_cancer(as_frame=True)
    table = dataset.data.assign(label=dataset.target_names[dataset.target])
    models = {
        "all 30 features": client.fit(table, cv=10, repeats=repeats, store=False),
        "all 30, penalty=auto": client.fit(table, penalty="auto", cv=10, repeats=repeats, store=False),
        "the published three": client.fit(
            table, features=PUBLISHED_FEATURES, probabilities=True, cv=10, repeats=repeats, store=False
        ),
        # Each fold searches all 4,060 subsets of three features, so this cross-validation is not repeated.
        "the best three": client.fit(table, max_features=3, cv=10, store=False),
    }
    return Study(table, models)


def compute_malignancy_probability(model: Model, sample: dict[str, float]) -> float:
    """Compute the probability from the model document alone. It equals that of /predict."""
    score = model.baseline + sum(effect.weight * sample[effect.column] for effect in model.effects)
    return 1 / (1 + math.exp(-(model.calibration.slope * score + model.calibration.offset)))


def plot_study(study: Study) -> Figure:
    """Plot worst area against the weighted sum of the other two published features, where the hyperplane is a line."""
    model = study.models["the published three"]
    table = study.table
    weights = dict(zip(model.features, model.hyperplane.a, strict=True))
    weighted_sums = sum(weights[name] * table[name] for name in PUBLISHED_FEATURES[1:])
    figure, [axes] = create_figure(1)
    for label, style in (("benign", NEGATIVE_STYLE), ("malignant", POSITIVE_STYLE)):
        has_label = table.label == label
        axes.scatter(table["worst area"][has_label], weighted_sums[has_label], s=14, label=label, **style)
    y_limits = np.array([weighted_sums.min(), weighted_sums.max()])
    for probability, line_style in ((0.05, ":"), (0.5, "-"), (0.95, "--")):
        log_odds = math.log(probability / (1 - probability))
        score = (log_odds - model.calibration.offset) / model.calibration.slope
        areas = (model.hyperplane.b + score - y_limits) / weights["worst area"]
        axes.plot(areas, y_limits, line_style, color="black", linewidth=1, label=f"{probability:.0%} malignant")
    axes.set(
        xlim=(100, 2600),
        xlabel="worst area",
        ylabel=" + ".join(f"{weights[name]:.3g} × {name}" for name in PUBLISHED_FEATURES[1:]),  # noqa: RUF001
        title=f"WDBC on three features: {model.cross_validation.accuracy:.1%} held-out accuracy",
    )
    axes.legend()
    return figure


def main() -> None:
    with Client() as client:
        study = run_study(client)
    for name, model in study.models.items():
        held_out = f"{model.cross_validation.accuracy:.1%} held out"
        print(f"{name:22} separable={model.separable!s:5}  objective={model.objective:.6f}  {held_out}")
    print("The best three are:", ", ".join(study.models["the best three"].selected))
    published = study.models["the published three"]
    print(f"The published three have a held-out log loss of {published.cross_validation.log_loss:.3f}.")
    probability = compute_malignancy_probability(published, BORDERLINE_SAMPLE)
    print(f"For {BORDERLINE_SAMPLE} the probability of malignancy is {probability:.0%}.")
    if sys.argv[1:]:
        plot_study(study).savefig(sys.argv[1])


if __name__ == "__main__":
    main()
