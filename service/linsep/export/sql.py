"""A model's score as one SQL expression."""

from collections.abc import Iterator, Sequence
from itertools import batched

lazy from sqlglot import Dialect, ErrorLevel, exp
lazy from sqlglot.generator import Generator

from linsep.errors import InvalidOption
from linsep.model import Scorer
from linsep.model.terms import ColumnEffect
from linsep.recipe import sql
from linsep.recipe.missing_values import MissingValueMarkers
from linsep.schemas.reading import SqlDialect, Unknown

# The expression tree of a sum is as deep as it has terms, and SQLite limits the depth to 1,000. Longer sums are nested.
_MAX_TERMS_PER_SUM = 50


def render_score_expression(scorer: Scorer, unknown: Unknown | None = None, dialect: SqlDialect | None = None) -> str:
    """Return the intercept plus one summand for each column that the model uses, and for each joint effect.

    The score is NULL for a row that /predict would reject or skip for an unknown value.
    """
    generator = Dialect.get_or_raise(dialect).generator(unsupported_level=ErrorLevel.RAISE)
    # Each summand is written as soon as it is built: its tree takes about 50 times the memory of its text.
    summands = [_write_summand(summand, generator) for summand in _build_summands(scorer, unknown, dialect)]
    return _write_sum(summands) + "\n"


def _build_summands(scorer: Scorer, unknown: Unknown | None, dialect: SqlDialect | None) -> Iterator[sql.Expression]:
    schema = scorer.input_schema
    recipe = schema.recipe
    model = scorer.additive_model
    if len(schema.classes) > 2:
        raise InvalidOption(f"SQL export requires two classes, and this model has {len(schema.classes)}.")
    if unknown == "average" and recipe.means is None:
        raise InvalidOption("This model has no means for unknown=average. Leave that out, or fit the model again.")
    means = recipe.means if (unknown or schema.unknown) == "average" else None
    context = sql.Context(MissingValueMarkers(schema.origin.missing_values), dialect)

    effects = [ColumnEffect(column, recipe.feature_indices[column], {}) for column in schema.required_columns]
    model.write_effects(effects, recipe, 0)
    yield sql.cast_to_double(sql.format_number(model.intercepts.item()))
    for effect in effects:
        # The last term that has the column renders it. The linear term has every column.
        expressions = (term.render_sql(effect, recipe, context, means) for term in reversed(model.terms))
        yield next(expression for expression in expressions if expression is not None)
    for joint_term in model.joint_terms:
        yield from joint_term.render_sql(context, averages_unknown=means is not None)


def _write_summand(summand: sql.Expression, generator: Generator) -> str:
    """Write a CASE with one line for each branch. sqlglot's `pretty` would also take one for each item of a list."""

    def write(node: sql.Expression) -> str:
        return generator.generate(node, copy=False)

    if not isinstance(summand, exp.Case):
        return write(summand)
    head = "CASE" if summand.this is None else f"CASE {write(summand.this)}"
    branches = [f"WHEN {write(branch.this)} THEN {write(branch.args['true'])}" for branch in summand.args["ifs"]]
    default = _write_summand(summand.args.get("default") or exp.Null(), generator)
    return "\n    ".join([head, *branches, f"ELSE {default} END"])


def _write_sum(terms: Sequence[str]) -> str:
    while len(terms) > _MAX_TERMS_PER_SUM:
        terms = [_write_sum(batch) for batch in batched(terms, _MAX_TERMS_PER_SUM, strict=False)]
    return "(" + "\n  + ".join(terms) + ")"
