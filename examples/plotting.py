"""The figure style of the studies. Classes differ in marker shape as well as in colour."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

NEGATIVE_STYLE = {"color": "#0072b2", "marker": "o", "alpha": 0.6, "linewidths": 0}
POSITIVE_STYLE = {"color": "#d55e00", "marker": "^", "alpha": 0.7, "linewidths": 0}
UNLABELLED_STYLE = {"color": "#333333", "marker": "x", "linewidths": 1}


def create_figure(panel_count: int) -> tuple[Figure, list[Axes]]:
    """Return a figure with `panel_count` axes in one column."""
    figure = Figure(figsize=(7.5, max(4.6, 1.3 * panel_count)), dpi=110, layout="constrained")
    panels = list(figure.subplots(panel_count, squeeze=False)[:, 0])
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels
