import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

from linsep.client.bodies import encode_data
from linsep.errors import InvalidData


@pytest.mark.parametrize("rows", [12, 600])
@pytest.mark.parametrize("matrix_type", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_array])
def test_a_sparse_matrix_gives_the_same_model_as_its_dense_form(client, matrix_type, rows):
    points = sparse.random_array((rows, 12), density=0.4, rng=0).toarray()
    points[:, -1] = 0
    labels = ["NA", "EU"] * (rows // 2)
    weights = np.arange(rows) % 3 + 0.5
    actual, expected = (client.fit(data, labels, weights=weights) for data in (matrix_type(points), points))
    assert (actual.classes, actual.features) == (expected.classes, expected.features)
    assert actual.objective == pytest.approx(expected.objective)
    assert client.predict(actual.model_id, matrix_type(points)).scores == client.predict(actual.model_id, points).scores


def test_two_sets_may_be_sparse(client):
    model = client.fit({"H": sparse.csr_array(np.eye(3, dtype=bool)), "M": [[0, 0, 0]]})
    assert (model.separable, model.classes) == (True, ["H", "M"])
    with pytest.raises(InvalidData, match="H has 3 columns and M has 2"):
        client.fit({"H": sparse.eye_array(3), "M": sparse.eye_array(2)})


def test_body_size_is_proportional_to_the_nonzero_count():
    matrix = sparse.random_array((5000, 1_000_000), density=1e-5, rng=0)
    body = encode_data(matrix, np.arange(5000) % 2, None, {})
    assert sum(len(chunk) for chunk, _ in body.content()) < 20 * matrix.nnz


def test_dense_data_does_not_import_scipy():
    code = "import sys, numpy; from linsep.client.bodies import encode_data as send; "
    code += "send(numpy.eye(100), ['a', 'b'] * 50, None, {}); print('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
