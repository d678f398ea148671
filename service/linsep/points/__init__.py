"""The data matrix, with one row for each point. The `Points` interface hides whether it is dense, sparse or both."""

from linsep.points.blocks import Blocks
from linsep.points.choice import count_stored_cells, make_points, should_store_sparse
from linsep.points.dense import DensePoints
from linsep.points.exact import ExactValues, IntegerColumn
from linsep.points.interface import Points
from linsep.points.kesler import KeslerRows
from linsep.points.patched import PatchedPoints
from linsep.points.sparse import SparsePoints
from linsep.points.split import SplitPoints, split_points

__all__ = [
    "Blocks",
    "DensePoints",
    "ExactValues",
    "IntegerColumn",
    "KeslerRows",
    "PatchedPoints",
    "Points",
    "SparsePoints",
    "SplitPoints",
    "count_stored_cells",
    "make_points",
    "should_store_sparse",
    "split_points",
]
