"""Encodes the columns of a table as the features of a model.

A `Recipe` is learned from the training rows, stored in the model, and applied to prediction input. `encoders` has one
class for each column type, `missing_values` has the rules for missing values, and `vocabulary` decides when two
spellings are the same value.
"""

from linsep.recipe.columns import RawColumns
from linsep.recipe.encoders import CategoricalEncoder, ColumnEncoder, NumericEncoder
from linsep.recipe.origin import Origin
from linsep.recipe.recipe import EncodedRows, Recipe

__all__ = ["CategoricalEncoder", "ColumnEncoder", "EncodedRows", "NumericEncoder", "Origin", "RawColumns", "Recipe"]
