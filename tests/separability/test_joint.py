"""The verdict on three or more classes jointly, against QSopt_ex and `verify`."""

import json
import shutil
import tempfile
from collections import Counter
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from linsep import operations
from linsep.request.limits import Limits
from linsep.request.upload import Upload
from linsep.runtime.deadline import Deadline
from linsep.schemas.options import FitOptions, SeparabilityOptions
from linsep.separability import decide_joint_separability, joint
from linsep.solver import MulticlassProblem, NumericalFailure, Outcome, SolveContext
from linsep.tables.reading import open_upload
from linsep.verification import verify
from tests import qsopt
from tests.inputs import Input
from tests.multiclass_inputs import generate_joint_input, generate_linear_machine, generate_pinwheel, generate_topics

needs_qsopt = pytest.mark.skipif(not shutil.which("esolver"), reason="QSopt_ex is not installed")


def is_jointly_separable(points, labels, intercept):
    """Solve the dual of the multicategory LP of the shortest decimals in QSopt_ex. Its optimum is 0 if they are."""
    columns = [[Fraction(repr(x)) for x in column] for column in points.T.tolist()]
    columns = [[x - column[0] * intercept for x in column] for column in columns]
    columns = [[x / max(map(abs, column)) for x in column] for column in columns if any(column)]
    if intercept:
        columns.append([1] * len(labels))
    classes = range(labels.max() + 1)
    constraints = [(row, own, rival) for row, own in enumerate(labels.tolist()) for rival in classes if rival != own]
    lines = ["Maximize", " total:", *(f" + u{index}" for index in range(len(constraints))), "Subject To"]
    for code in classes[:-1]:
        for feature, column in enumerate(columns):
            terms = [column[row] * ((own == code) - (rival == code)) for row, own, rival in constraints]
            lines.append(f" class{code}_{feature}:")
            lines += [*(f" {'+-'[x < 0]} {abs(x)} u{index}" for index, x in enumerate(terms) if x), " = 0"]
    lines += ["Bounds", *(f" 0 <= u{index} <= 1" for index in range(len(constraints))), "End", ""]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "multicategory.lp")
        path.write_text("\n".join(lines))
        return qsopt.solve_file(path) == 0


def compute_verified_answer(case, options_type=SeparabilityOptions, **options):
    """Return the answer of /separability, or the model, after `verify` has proved it."""
    body = json.dumps({"points": case.points.tolist(), "labels": case.labels.tolist(), **options}).encode()
    upload = Upload(body, "application/json")
    reader = open_upload(upload, options_type, Limits())
    operation = operations.fit_model if options_type is FitOptions else operations.analyze_separability
    answer = operation(reader.read_dataset(), reader.options, Deadline())
    report = verify(answer.model_dump_json().encode(), upload)
    assert report.outcome == "proved", report.conclusion
    assert not [path for path in report.not_checked if path.startswith("joint")]
    return answer


def compare_with_qsopt(seeds):
    """Return how often each kind of certificate occurred."""
    kinds = Counter()
    for seed in seeds:
        case = generate_joint_input(seed)
        intercept = seed % 7 != 0
        answer = compute_verified_answer(case, intercept=intercept)
        assert answer.jointly_separable is is_jointly_separable(case.points, case.labels, intercept), seed
        kinds[answer.joint_certificate.kind] += 1
    return kinds


@needs_qsopt
def test_a_sample_of_verdicts_agrees_with_qsopt():
    assert len(compare_with_qsopt(range(20))) == 4


@needs_qsopt
@pytest.mark.slow
def test_500_verdicts_agree_with_qsopt():
    kinds = compare_with_qsopt(range(500))
    assert min(kinds["separating-scores"], kinds["balanced-rivals"], kinds["common-point"]) > 50, kinds


def decide_case(case):
    data = case.to_dataset()
    context = SolveContext(Deadline())
    verdict = decide_joint_separability(MulticlassProblem(data.points, data.codes, len(data.classes), True), context)
    return verdict, {step.name for step in context.trace.get_steps()}


@pytest.mark.parametrize(("generate", "expected"), [(generate_linear_machine, True), (generate_pinwheel, False)])
def test_newtons_method_suffices_for_ordinary_data(generate, expected):
    verdict, steps = decide_case(generate(1000, 6, 5))
    assert verdict.separable is expected
    assert steps <= {"joint-separability", "multicategory-newton", "witness-basis"}


@pytest.mark.parametrize(("generate", "expected"), [(generate_linear_machine, True), (generate_pinwheel, False)])
def test_the_working_set_decides_if_newtons_method_fails(generate, expected, monkeypatch):
    def raise_failure(*arguments):
        raise NumericalFailure(Outcome.OVERFLOW)

    monkeypatch.setattr(joint, "minimize_squared_hinge", raise_failure)
    assert decide_case(generate(300, 3, 4))[0].separable is expected


def test_the_perceptron_separates_wide_sparse_rows():
    case = generate_topics(1000, 12)
    verdict, steps = decide_case(case)
    assert steps == {"joint-separability", "multicategory-perceptron"}
    assert ((case.points @ verdict.scores.a.T - verdict.scores.b).argmax(axis=1) == case.labels).all()


def test_a_problem_over_the_size_limit_is_undecided_and_says_so(monkeypatch):
    monkeypatch.setattr(joint, "MAX_JOINT_DIMENSION", 1)
    answer = compute_verified_answer(generate_pinwheel(60, 2, 3))
    assert answer.separable is True
    assert "jointly_separable" not in answer.model_dump()
    assert any("It is unknown whether one linear score" in note.message for note in answer.notes)


@pytest.mark.parametrize("degree", [1, 2])
def test_the_verdict_is_about_the_polynomial_surfaces(degree):
    answer = compute_verified_answer(generate_pinwheel(45, 2, 3), degree=degree)
    assert answer.jointly_separable is (degree == 2)


def test_a_word_of_one_class_is_one_cut_however_many_classes_lack_it():
    points = np.column_stack([np.arange(12) == 7, np.arange(12) % 2]) * 2.5
    answer = compute_verified_answer(Input("", points, np.arange(12) // 2))
    assert [(entry.column, entry.cut, entry.classes) for entry in answer.separating_columns] == [("x1", 0, [3])]
