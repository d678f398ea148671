"""`linsep verify` accepts the bound of `method=fewest-errors`, and rejects it once it is changed."""

import time

import numpy as np
import pytest

from tests.inputs import generate_input
from tests.verification.documents import PROVED, REJECTED, edit_document

NOISE = np.random.default_rng(1).standard_normal((40, 6)).round(2)
BRANCHING = {"points": NOISE.tolist(), "labels": [0, 1] * 20, "method": "fewest-errors"}
TABLE = (
    b"size,colour,count,kind\n1,red,0,no\n1,red,0.5,no\n2,red,2,yes\n,red,1,no\n3,red,1.5,no\n4,red,3,yes\n"
    b"1,blue,1,yes\n2,blue,0.2,no\n2,blue,0.1,yes\n3,blue,1,no\n"
)


@pytest.fixture(scope="module")
def model(post_data):
    model = post_data(BRANCHING)
    assert model["optimal"] and len(model["bound_certificate"]["tree"]) > 1
    return model


def find_first_leaf_path(model):
    tree = model["bound_certificate"]["tree"]
    return f"bound_certificate.tree.{next(index for index, node in enumerate(tree) if isinstance(node, dict))}"


def test_a_tree_of_witnesses_proves_the_optimum(model, run_verify):
    assert "so the served hyperplane is optimal" in run_verify(model, BRANCHING, PROVED)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"lower_bound": lambda bound: bound + 1}, "proves only"),
        ({"lower_bound": lambda bound: float(np.nextafter(bound, 99))}, "proves only"),
        ({"objective": lambda errors: errors - 1}, "given_up weighs"),
        ({"given_up": lambda rows: rows[1:]}, "neither provably correct"),
        ({"given_up": lambda rows: [*rows, 60]}, "ascending list"),
        ({"optimal": False}, "does not follow"),
        ({"bound_certificate": None}, "must all be set"),
        ({"method": "robust", "lower_bound": 99.0}, "proves only"),
        ({"bound_certificate.tree": lambda tree: tree[:-1]}, "ends before every branch has a leaf"),
        ({"LEAF.witnesses.0": lambda rows: rows[1:]}, "a witness is not proved infeasible"),
        ({"LEAF.witnesses.0": lambda rows: ["x1", *rows[1:]]}, "a witness is not proved infeasible"),
        ({"LEAF.witnesses.0.0": 60}, "not a row or feature"),
        ({"LEAF.shares": lambda shares: [3 * share for share in shares]}, "proves only"),
        ({"LEAF.shares": lambda shares: shares[1:]}, "one for each witness"),
    ],
)
def test_a_changed_claim_is_rejected(model, run_verify, changes, reason):
    changes = {path.replace("LEAF", find_first_leaf_path(model)): new for path, new in changes.items()}
    assert reason in run_verify(edit_document(model, changes), BRANCHING, REJECTED)


def test_weights_categories_signs_and_dropped_rows_are_read_as_they_were_fitted(post_data, run_verify):
    model = post_data(TABLE, "/fit?method=fewest-errors&weights=count&missing=drop&increasing=size")
    assert (model["objective"], model["lower_bound"], model["given_up"]) == (2.6, 2.6, [4, 6, 8])
    assert "with those signs" in run_verify(model, TABLE, PROVED)
    run_verify(edit_document(model, {"options.increasing": []}), TABLE, REJECTED)
    run_verify(model, TABLE.replace(b"1.5,no", b"1.4,no"), REJECTED)


@pytest.mark.parametrize("signs", [{}, {"increasing": ["x1", "x4"]}])
def test_the_bound_excludes_a_redundant_column(post_data, run_verify, signs):
    case = generate_input("overlapping", 60, 3)
    points = np.column_stack([case.points, case.points @ [0.3, 1.7, -0.9]])
    body = {"points": points.tolist(), "labels": case.labels.tolist(), "method": "fewest-errors"} | signs
    model = post_data(body)
    assert model["redundant"] and model["lower_bound"] == model["objective"] > 1
    assert "on the other features" in run_verify(model, body, PROVED)
    run_verify(edit_document(model, {"redundant": None}), body, REJECTED)


def test_a_column_that_is_redundant_only_on_duplicate_rows_cannot_raise_the_bound(post_data, run_verify):
    points = np.random.default_rng(0).standard_normal((20, 2))
    labels = (points[:, 1] > 0).astype(int)
    points[1] = points[0]
    labels[1] = 1 - labels[0]
    body = {"points": points.tolist(), "labels": labels.tolist(), "method": "fewest-errors"}
    without_x2 = post_data(body | {"points": (points * [1, 0]).tolist()})
    assert without_x2["lower_bound"] > post_data(body)["objective"]
    claims = {"certificate.redundant_here": ["x2"], "certificate.point": points[0].tolist()}
    assert "a witness is not proved infeasible" in run_verify(edit_document(without_x2, claims), body, REJECTED)
    forged = edit_document(without_x2, claims | {"redundant": ["x2"]})
    assert "not a combination" in run_verify(forged, body, REJECTED)


def test_each_pair_is_checked(post_data, run_verify):
    body = {"points": [[0], [3], [1], [2], [6], [5], [7]], "labels": list("aabbbcc"), "method": "fewest-errors"}
    model = post_data(body)
    assert run_verify(model, body, PROVED).count("optimal.") == 3
    run_verify(edit_document(model, {"pairs.2.lower_bound": lambda bound: bound + 1}), body, REJECTED)


def test_an_import_keeps_the_hyperplane_and_none_of_the_claims(model, post_data):
    imported = post_data(model, "/models")
    assert imported["hyperplane"] == model["hyperplane"]
    assert imported.keys().isdisjoint({"lower_bound", "optimal", "given_up", "bound_certificate"})


def run_fit_job(http, body):
    """Return the model, and the set of progress values that polling saw."""
    job = http.post("/fit", json=body, headers={"Prefer": "respond-async"}).json()
    progress_values = set()
    while job["state"] in ("pending", "running"):
        time.sleep(0.05)
        job = http.get(f"/jobs/{job['job_id']}").json()
        progress_values.add(job["progress"])
    assert job["state"] == "succeeded"
    return http.get(f"/models/{job['model_id']}").json(), progress_values


def test_a_job_reports_progress_and_has_a_proved_bound_after_a_timeout(http, run_verify):
    case = generate_input("overlapping", 400, 12)
    body = {"points": case.points.tolist(), "labels": case.labels.tolist(), "method": "fewest-errors", "time_limit": 3}
    model, progress_values = run_fit_job(http, body)
    assert progress_values - {0, 1}
    run_verify(model, body, PROVED)


def test_a_job_closes_the_optimality_gap_of_the_default_effort(http, post_data, run_verify):
    body = BRANCHING | {"points": np.random.default_rng(0).standard_normal((70, 6)).tolist(), "labels": [0, 1] * 35}
    assert not post_data(body)["optimal"]
    assert "is optimal" in run_verify(run_fit_job(http, body)[0], body, PROVED)
