import io

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

from linsep.errors import InvalidData
from tests.tables.formats.raw_tables import load_numbers, open_raw_table

POINTS = [[1, 0, 2], [2, 1, 0], [0, 5, 1]]


def write_libsvm(points, **options):
    dump_svmlight_file(np.array(points), [0, 1, 1], buffer := io.BytesIO(), **options)
    return buffer.getvalue()


@pytest.mark.parametrize("query_id", [None, [7, 7, 8]])
@pytest.mark.parametrize("base", [0, 1])
def test_scikit_learn_output_is_accepted(base, query_id):
    table = open_raw_table(write_libsvm(POINTS, zero_based=not base, query_id=query_id))
    assert (table.index_base, table.width, load_numbers(table, 0, 1, 2)) == (base, 3, POINTS)


def test_a_declared_base_applies_to_rows_without_index_0():
    points = [[0, 1], [0, 2], [0, 3]]
    for table in (
        open_raw_table(write_libsvm(points), index_base=0),
        open_raw_table(write_libsvm(points, comment="Sizes")),
    ):
        assert (table.index_base, load_numbers(table, 0, 1)) == (0, points)


def test_index_0_is_rejected_where_features_count_from_1():
    with pytest.raises(InvalidData, match="Line 1 has the index 0") as raised:
        open_raw_table(write_libsvm(POINTS), index_base=1)
    assert raised.value.fixes == [{"index_base": 0}]
