"""Builds SQL expressions as sqlglot trees, which `export.sql` writes in a dialect.

User text enters only through `quote_identifier` and `quote_text`. No function here copies its arguments, so one node
may occur many times in a tree. Avoid sqlglot's own operators, which copy both operands. Without a dialect an expression
must mean the same in SQLite, PostgreSQL and DuckDB: in particular `/` on integers truncates in only the first two.
"""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

lazy from sqlglot import exp, parse_one

from linsep.errors import InvalidData, require
from linsep.errors.messages import format_value
from linsep.recipe.missing_values import MissingValueMarkers
from linsep.schemas.reading import SqlDialect

type Expression = exp.Expr
type Branch = tuple[Expression, Expression]
"""The WHEN and THEN expressions of one branch of a CASE."""

_REGEX_METACHARACTER = re.compile(r"[\\.+*?()|\[\]{}^$]")


@dataclass(frozen=True)
class Context:
    """What every part of one exported expression depends on."""

    markers: MissingValueMarkers
    dialect: SqlDialect | None
    """None for the SQL that all the dialects share."""


def fill_template(template: str, **operands: Expression | float) -> Expression:
    """Return `template`, which is in PostgreSQL's syntax, with each `:name` replaced by that one of `operands`.

    `template` must be a constant, because it is parsed once and cached. Operands get parentheses where needed.
    """

    # `Expr.copy` followed by `replace` takes twice as long.
    def fill_placeholder(node: Any) -> Any:
        if isinstance(node, exp.Placeholder):
            operand = operands[node.name]
            value = operand if isinstance(operand, exp.Expr) else format_number(operand)
            return _add_parentheses(value) if isinstance(node.parent, exp.Binary | exp.Predicate | exp.Unary) else value
        if isinstance(node, exp.Expr):
            return type(node)(**{name: fill_placeholder(child) for name, child in node.args.items()})
        return list(map(fill_placeholder, node)) if isinstance(node, list) else node

    tree: Expression = fill_placeholder(_parse_template(template))
    return tree


@cache
def _parse_template(template: str) -> Expression:
    return parse_one(template, read="postgres")


def _add_parentheses(node: Expression) -> Expression:
    return exp.Paren(this=node) if isinstance(node, exp.Binary | exp.Predicate | exp.Not) else node


def quote_identifier(name: str) -> Expression:
    if not name or "\0" in name:
        raise InvalidData(f"SQL cannot name the column {format_value(name)}. Rename it, and fit the model again.")
    return exp.Column(this=exp.Identifier(this=name, quoted=True))


def quote_text(text: str) -> Expression:
    """Return an expression that evaluates to `text`, which must not contain a NUL."""
    if "\\" not in text:
        return exp.Literal.string(text)
    # PostgreSQL can be set to read a backslash as an escape. Doubling and then halving works with either setting.
    doubled = exp.Literal.string(text.replace("\\", "\\\\"))
    return fill_template(r"REPLACE(:doubled, '\\', SUBSTR('\\', 1, 1))", doubled=doubled)


def format_number(value: float | None) -> Expression:
    """Return a floating-point literal. A negative one is in parentheses, because `--` would start a comment."""
    if value is None:
        return exp.Null()
    require(math.isfinite(value), f"The model's score overflows: a constant of its SQL expression is {value!r}.")
    literal = exp.Literal(this=repr(float(value) + 0.0), is_string=False)
    return exp.Paren(this=literal) if value < 0 else literal


def cast_to_double(expression: Expression) -> Expression:
    # sqlglot's own name for the type differs by dialect, and all of them accept this one.
    return exp.Cast(this=expression, to=exp.DataType(this=exp.DType.USERDEFINED, kind="DOUBLE PRECISION"))


@lru_cache(maxsize=16)
def render_cell_text(column: str) -> Expression:
    """Return the expression for a cell of `column` as trimmed text, with '' for NULL."""
    return fill_template("COALESCE(TRIM(CAST(:cell AS VARCHAR)), '')", cell=quote_identifier(column))


def render_text_match(operand: Expression, texts: Iterable[str], dialect: SqlDialect | None) -> Expression:
    """Return whether `operand` is one of `texts`, without any text that contains a NUL."""
    if dialect == "duckdb":
        # DuckDB's time to plan a query is about cubic in the number of long IN lists.
        pattern = _build_alternation(frozenset(texts))
        return fill_template("REGEXP_FULL_MATCH(:operand, :pattern)", operand=operand, pattern=pattern)
    return exp.In(this=_add_parentheses(operand), expressions=list(_quote_texts(frozenset(texts))))


@lru_cache(maxsize=16)
def _build_alternation(texts: frozenset[str]) -> Expression:
    escaped = (_REGEX_METACHARACTER.sub(r"\\\g<0>", text) for text in sorted(texts) if "\0" not in text)
    return exp.Literal.string("|".join(escaped))


@lru_cache(maxsize=16)
def _quote_texts(texts: frozenset[str]) -> tuple[Expression, ...]:
    return tuple(quote_text(text) for text in sorted(texts) if "\0" not in text)


def render_number_match(operand: Expression, numbers: Iterable[float]) -> Expression:
    """Return `operand IN (numbers)`."""
    return exp.In(this=_add_parentheses(operand), expressions=[format_number(number) for number in sorted(numbers)])


def render_case(branches: Iterable[Branch], default: Expression, operand: Expression | None = None) -> Expression:
    """Return `CASE operand WHEN ... ELSE default END`, or only `default` if `branches` is empty."""
    conditionals = [exp.If(this=condition, true=result) for condition, result in branches]
    return exp.Case(this=operand, ifs=conditionals, default=default) if conditionals else default


def bind_value(value: Expression, render_body: Callable[[Expression], Expression]) -> Expression:
    """Return `render_body(value)` as a subquery in which a long `value` occurs once, however often the body uses it."""
    body = render_body(exp.column("linsep_value"))
    return fill_template("(SELECT :body FROM (SELECT :value AS linsep_value) AS linsep_cell)", body=body, value=value)


def render_sum(terms: Iterable[Expression]) -> Expression:
    """Return the sum of `terms`, which is not empty, as a balanced tree: databases limit the depth of an expression."""
    operands = list(terms)
    if len(operands) == 1:
        return operands[0]
    middle = len(operands) // 2
    return exp.Add(this=render_sum(operands[:middle]), expression=_add_parentheses(render_sum(operands[middle:])))
