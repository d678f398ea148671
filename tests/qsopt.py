"""QSopt_ex, which solves linear programs in rational arithmetic (Applegate, Cook, Dash and Espinoza)."""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import suppress
from fractions import Fraction
from itertools import product
from pathlib import Path
from statistics import median_low

import pytest

from linsep.numerics.arrays import Indices, Matrix

# Its initial floating-point phase sometimes fails or stalls. Another set of options then succeeds.
OPTION_SETS = (
    [],
    ["-S", "-d", "7"],
    ["-S", "-p", "1"],
    ["-P", "1024"],
    ["-S", "-P", "1024"],
    ["-d", "6", "-P", "2048"],
)
TIMEOUTS = (2, 60)
needs_qsopt = pytest.mark.skipif(
    not (shutil.which("esolver") or os.environ.get("CI")), reason="QSopt_ex is not installed (Debian: qsopt-ex)"
)


def solve_file(path: Path) -> Fraction:
    """Return the optimum of an .lp or .mps file."""
    for seconds, options in product(TIMEOUTS, OPTION_SETS):
        with tempfile.TemporaryDirectory() as directory, suppress(subprocess.SubprocessError):
            solution_path = Path(directory, "solution")
            command = [
                "esolver",
                *options,
                *(["-L"] if path.suffix == ".lp" else []),
                "-O",
                str(solution_path),
                str(path),
            ]
            subprocess.run(command, cwd=directory, check=True, capture_output=True, timeout=seconds)
            if match := re.search(r"status OPTIMAL\s+Value = (\S+)", solution_path.read_text()):
                return Fraction(match[1])
    raise RuntimeError(f"QSopt_ex match no optimum for {path}")


def solve_robust_exactly(points: Matrix, labels: Indices) -> Fraction:
    """Return the robust optimum of fractions or shortest decimals, from the dual. It is 0 if they are separable."""
    sizes = [int((labels == label).sum()) for label in (0, 1)]
    columns = [_standardize_column([Fraction(str(x)) for x in column]) for column in points.T.tolist()] + [
        [1] * len(labels)
    ]
    row_norms = [max(abs(x) for x in row) for row in zip(*columns, strict=True)]
    lines = ["Maximize", " bound:", *(f" + {1 / Fraction(norm)} u{row}" for row, norm in enumerate(row_norms))]
    lines.append("Subject To")
    for k, column in enumerate(filter(any, columns)):
        signed = [
            Fraction(x) / norm * (2 * int(label) - 1) for x, norm, label in zip(column, row_norms, labels, strict=True)
        ]
        lines += [f" column{k}:", *(f" {'+-'[x < 0]} {abs(x)} u{row}" for row, x in enumerate(signed) if x), " = 0"]
    lines.append("Bounds")
    lines += [f" 0 <= u{row} <= {Fraction(row_norms[row]) / sizes[label]}" for row, label in enumerate(labels)]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "robust.lp")
        path.write_text("\n".join([*lines, "End", ""]))
        return solve_file(path)


def _standardize_column(column: list[Fraction]) -> list[Fraction]:
    """Center and scale exactly. Otherwise QSopt_ex can cycle for minutes before it switches to rationals."""
    median = median_low(column)
    scale = median_low([abs(x - median) for x in column if x != median] or [1])
    return [(x - median) / scale for x in column]


def boxes_overlap(points: Matrix, labels: Indices) -> bool:
    """Return whether the classes' convex hulls meet if each double may move by 2^-53 of its magnitude."""
    lines = ["Maximize", " total:", *(f" + u{row}" for row in range(len(labels))), "Subject To", " classes:"]
    signs = [2 * int(label) - 1 for label in labels]
    lines += [*(f" {'+-'[sign < 0]} u{row}" for row, sign in enumerate(signs)), " = 0"]
    for (k, column), side in product(enumerate(filter(any, points.T.tolist())), (1, -1)):
        terms = [side * sign * Fraction(x) - abs(Fraction(x)) / 2**53 for x, sign in zip(column, signs, strict=True)]
        lines += [f" column{k}_{side + 1}:", *(f" {'+-'[x < 0]} {abs(x)} u{row}" for row, x in enumerate(terms) if x)]
        lines.append(" <= 0")
    lines += ["Bounds", *(f" 0 <= u{row} <= 1" for row in range(len(labels))), "End", ""]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "boxes.lp")
        path.write_text("\n".join(lines))
        return solve_file(path) > 0
