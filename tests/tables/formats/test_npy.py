"""An npy body is used without a copy where its layout allows, and is never modified."""

import numpy as np
import pytest

from linsep.request.limits import Limits
from linsep.request.upload import Upload
from linsep.runtime.spool import Spool
from linsep.schemas.options import FitOptions
from linsep.tables.reading import open_upload
from tests.calls import encode_npy

TABLE = np.asfortranarray([[1.5, 7, 0], [-99, 8, 1], [2.5, 9, 0], [3.5, 6, 1]])


def read_points(body, query=()):
    upload = Upload(body if isinstance(body, Spool) else memoryview(body), "application/x-npy", query=query)
    return open_upload(upload, FitOptions, Limits()).read_dataset().points.to_array()


@pytest.mark.parametrize(("order", "offset", "is_view"), [("F", 0, True), ("F", 1, False), ("C", 0, False)])
def test_only_contiguous_aligned_features_are_a_view_of_the_body(order, offset, is_view):
    body = np.frombuffer(bytes(offset) + encode_npy(np.asarray(TABLE, order=order)), np.uint8).copy()[offset:]
    points = read_points(body)
    np.testing.assert_array_equal(points, TABLE[:, :-1])
    assert np.shares_memory(points, body) == is_view


def test_the_points_outlive_a_spooled_body():
    table = np.asfortranarray(np.tile(TABLE, (5000, 1)))
    body = Spool().extend([encode_npy(table)])
    points = read_points(body)
    body.close()
    assert body.file.closed
    np.testing.assert_array_equal(points, table[:, :-1])


def test_missing_values_are_replaced_in_a_copy():
    body = bytearray(encode_npy(TABLE))
    points = read_points(body, [("missing_values", "-99"), ("missing", "drop")])
    np.testing.assert_array_equal(points, TABLE[[0, 2, 3], :-1])
    assert body == encode_npy(TABLE)
