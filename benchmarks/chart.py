"""Plots the table of the `arrays` suite in docs/performance.md: `python -m benchmarks.chart`."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS_DIRECTORY = Path(__file__).parent.parent / "docs"
SERIES_STYLES = [("#000000", "o"), ("#d55e00", "s"), ("#e69f00", "D"), ("#0072b2", "^")]


def main() -> None:
    section = (DOCS_DIRECTORY / "performance.md").read_text().split("## Arrays to a model")[1]
    lines = re.search(r"(^\|.*\n)+", section, re.M)[0].splitlines()
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    figure = Figure(figsize=(9, 6), dpi=100, layout="constrained")
    axes = figure.subplots()
    for column, (color, marker) in enumerate(SERIES_STYLES, start=1):
        axes.plot([], [], marker, color=color, label=header[column])
        for row_index, row in enumerate(rows):
            match = re.match(r"(over )?([\d.]+) (m?s)", row[column])
            if match is None:  # The peer was skipped, was wrong or crashed.
                continue
            timed_out, value, unit = match.groups()
            seconds = float(value) / (1000 if unit == "ms" else 1)
            fill_style = "none" if timed_out else "full"
            axes.plot(seconds, row_index, marker, color=color, fillstyle=fill_style, zorder=9 - column)
    axes.set_yticks(range(len(rows)), [row[0] for row in rows])
    axes.set(xscale="log", xlabel="seconds (hollow: timed out)", ylim=(len(rows) - 0.5, -0.5))
    axes.grid(color="#e5e5e5")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(
        loc="outside upper center", ncols=len(SERIES_STYLES), frameon=False, columnspacing=1, handletextpad=0.1
    )
    figure.savefig(DOCS_DIRECTORY / "images/speed.png")


if __name__ == "__main__":
    main()
