"""The encoder of amounts: numbers with a currency, a percent sign, a unit of measure or an accounting sign."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from linsep.recipe import sql
from linsep.recipe.encoders.base import Point
from linsep.recipe.encoders.numeric import FunctionRenderer, NumericEncoder
from linsep.recipe.notations import NumberNotation
from linsep.recipe.number_syntax import MINUS, THOUSANDS_SEPARATORS_BY_MARK


@dataclass(frozen=True)
class AmountEncoder(NumericEncoder):
    """The value is the number as it is written: `8.8%` is 8.8. A number without the unit is taken to be in it."""

    notation: NumberNotation = field(kw_only=True)

    def encode_one(self, value: Any, point: Point, indices: Sequence[int]) -> bool:
        if self.notation.unit == "%" and value is not None and not (type(value) is str and "%" in value):
            # It may be a fraction, which the general reader detects.
            return False
        return super().encode_one(value, point, indices)

    def render_function(self, render_body: FunctionRenderer, context: sql.Context) -> sql.Expression:
        return sql.bind_value(self.render_value(context), render_body)

    def render_value(self, context: sql.Context) -> sql.Expression:
        """The column may hold numbers, or text as in training. Text with another unit gives NULL."""
        mark = self.notation.decimal_mark or "."
        unit = self.notation.unit
        cell = sql.render_cell_text(self.name)
        affix_characters = "".join(sorted({*unit, *unit.lower(), *unit.upper(), *f"()+-{MINUS} "} - {"."}))
        numeral = cell
        for separator in THOUSANDS_SEPARATORS_BY_MARK[mark]:
            numeral = sql.fill_template("REPLACE(:text, :old, '')", text=numeral, old=sql.quote_text(separator))
        numeral = sql.fill_template(
            "'0' || REPLACE(TRIM(:text, :affixes), ',', '.')",
            text=numeral,
            affixes=sql.quote_text(affix_characters + ("sS" if len(unit) > 1 else "")),
        )
        return sql.fill_template(
            "CASE WHEN TRIM(:cell, '0123456789.eE+-') = '' AND :cell NOT LIKE '%-' THEN :number "
            "WHEN TRIM(:numeral, '0123456789.') = '' THEN :magnitude * "
            f"CASE WHEN :cell LIKE '%(%' OR :cell LIKE '%-%' OR :cell LIKE '%{MINUS}%' THEN -1 ELSE 1 END END",
            cell=cell,
            numeral=numeral,
            number=super().render_value(context),
            magnitude=sql.cast_to_double(numeral),
        )
