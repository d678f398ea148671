"""The SQL for a date or timestamp as the number of days since 1970-01-01. A time without a zone is in UTC.

Every cell is read as text, because the SQL type of the column is not known.
"""

from linsep.recipe import sql
from linsep.recipe.date_syntax import CENTURY_PIVOT, EPOCH_DAYS, UNITS_PER_DAY
from linsep.schemas.reading import SqlDialect
from linsep.schemas.recipe import DateFormat

_DAYS_FROM_YEAR_0_MARCH_TO_1970 = 719468


def render_days(column: str, date_format: DateFormat | None, dialect: SqlDialect | None) -> sql.Expression:
    """Return the days of a cell in ISO 8601, in `date_format` without a time, or like 2023-01. Others give NULL."""
    cell = sql.quote_identifier(column)
    if dialect == "postgres":
        # Unlike a cast to text, JSON does not depend on the connection's DateStyle.
        text = sql.fill_template("TRIM(TO_JSONB(:cell) #>> '{}')", cell=cell)
        iso_days = _render_postgres_days(text)
    else:
        text = sql.fill_template("TRIM(CAST(:cell AS VARCHAR), ' Z')", cell=cell)
        iso_days = _render_iso_days(text)
    month_days = render_civil_days(render_digits(text, 1, 4), render_digits(text, 6, 2), sql.format_number(1))
    branches = [
        (sql.fill_template(":text LIKE '____-__-__%'", text=text), iso_days),
        (sql.fill_template(":text LIKE '____-__' AND TRIM(:text, '0123456789') = '-'", text=text), month_days),
    ]
    if date_format is not None:
        branches.append(_render_formatted_days(text, date_format))
    return sql.cast_to_double(sql.render_case(branches, sql.format_number(None)))


def render_calendar_indices(days: sql.Expression) -> tuple[sql.Expression, sql.Expression]:
    """Return the month from January = 0, and the weekday from Monday = 0 (after Neri and Schneider 2022)."""
    whole_days = _render_floor(sql.fill_template(f":days + {_DAYS_FROM_YEAR_0_MARCH_TO_1970}", days=days))
    day_of_century = _render_floor(sql.fill_template("(4 * :n + 3) % 146097 / 4.0", n=whole_days))
    days_since_march = _render_floor(sql.fill_template("(4 * :n + 3) % 1461 / 4.0", n=day_of_century))
    months_since_march = _render_floor(sql.fill_template("(5 * :n + 2) / 153.0", n=days_since_march))
    return sql.fill_template("(:n + 2) % 12", n=months_since_march), sql.fill_template("(:n + 2) % 7", n=whole_days)


def _render_floor(number: sql.Expression) -> sql.Expression:
    """Return the floor of a nonnegative `number` as an integer. SQLite may lack FLOOR, and the others' casts round."""
    return sql.fill_template("CAST(ROUND(:number - 0.499999999) AS INTEGER)", number=number)


def _render_formatted_days(text: sql.Expression, date_format: DateFormat) -> sql.Branch:
    is_number = sql.fill_template("TRIM(:text, '-0123456789.eE+') = ''", text=text)
    if date_format in UNITS_PER_DAY:
        number = sql.cast_to_double(text)
        days = sql.fill_template(
            ":number / :units - :epoch", number=number, units=UNITS_PER_DAY[date_format], epoch=EPOCH_DAYS[date_format]
        )
        return is_number, days
    if date_format == "yyyymmdd":
        fields = (render_digits(text, start, length) for start, length in ((1, 4), (5, 2), (7, 2)))
        return is_number, render_civil_days(*fields)

    separator = sql.quote_text(date_format[1])
    after_first = sql.fill_template("SUBSTR(LTRIM(:text, '0123456789'), 2)", text=text)
    year_text = sql.fill_template("SUBSTR(LTRIM(:text, '0123456789'), 2)", text=after_first)
    first, middle = (
        sql.fill_template("CAST(RTRIM(SUBSTR(:text, 1, 2), :separator) AS INTEGER)", text=tail, separator=separator)
        for tail in (text, after_first)
    )
    year = sql.fill_template(
        f"CASE LENGTH(:year) WHEN 4 THEN CAST(:year AS INTEGER) "
        f"ELSE {1900 + CENTURY_PIVOT} + (CAST(:year AS INTEGER) + {100 - CENTURY_PIVOT}) % 100 END",
        year=year_text,
    )
    condition = sql.fill_template(
        "TRIM(:middle, '0123456789') = :separator AND TRIM(:text, '0123456789') LIKE :separator || '%' || :separator",
        middle=after_first,
        text=text,
        separator=separator,
    )
    month, day = (first, middle) if date_format.startswith("m") else (middle, first)
    return condition, render_civil_days(year, month, day)


def _render_iso_days(text: sql.Expression) -> sql.Expression:
    days = render_civil_days(render_digits(text, 1, 4), render_digits(text, 6, 2), render_digits(text, 9, 2))
    after_minutes = sql.fill_template("SUBSTR(:text, 17)", text=text)
    zone = sql.fill_template("LTRIM(:tail, ':.0123456789 ')", tail=after_minutes)
    seconds = sql.fill_template("'0' || LTRIM(REPLACE(:tail, :zone, ''), ':')", tail=after_minutes, zone=zone)
    return sql.fill_template(
        ":days + (:seconds + 60 * :minutes + 3600 * :hours - :offset) / 86400",
        days=days,
        seconds=sql.cast_to_double(seconds),
        minutes=render_digits(text, 15, 2),
        hours=render_digits(text, 12, 2),
        offset=_render_zone_seconds(zone),
    )


def render_digits(text: sql.Expression, start: int, length: int) -> sql.Expression:
    """Return the integer in `length` characters of `text` from the 1-based `start`, or 0 if `text` ends before."""
    return sql.fill_template(f"CAST('0' || SUBSTR(:text, {start}, {length}) AS INTEGER)", text=text)


def render_civil_days(year: sql.Expression, month: sql.Expression, day: sql.Expression) -> sql.Expression:
    """Return the days since 1970-01-01 of a Gregorian date, given as integers. The dialects share no date function."""
    # Counting years from March puts the leap day last.
    march_year = sql.fill_template(":year - CASE WHEN :month < 3 THEN 1 ELSE 0 END", year=year, month=month)
    # 365 y + floor(y / 4) - floor(y / 100) + floor(y / 400), with a division that leaves no remainder.
    year_days = sql.fill_template("(146097 * :y - 100 * (:y % 4) + 4 * (:y % 100) - :y % 400) / 400", y=march_year)
    month_days = sql.fill_template(
        "CASE :month WHEN 1 THEN 306 WHEN 2 THEN 337 WHEN 3 THEN 0 WHEN 4 THEN 31 WHEN 5 THEN 61 WHEN 6 THEN 92 "
        "WHEN 7 THEN 122 WHEN 8 THEN 153 WHEN 9 THEN 184 WHEN 10 THEN 214 WHEN 11 THEN 245 WHEN 12 THEN 275 END",
        month=month,
    )
    return sql.render_sum([year_days, month_days, day, sql.format_number(-_DAYS_FROM_YEAR_0_MARCH_TO_1970 - 1)])


def _render_zone_seconds(zone: sql.Expression) -> sql.Expression:
    """Return the offset from UTC of `zone`, which is empty, or a sign and hh, hhmm, hh:mm or hh:mm:ss."""
    digits = sql.fill_template("REPLACE(:zone, ':', '')", zone=zone)
    return sql.fill_template(
        "CASE SUBSTR(:zone, 1, 1) WHEN '-' THEN -1 ELSE 1 END * (3600 * :hours + 60 * :minutes + :seconds)",
        zone=zone,
        hours=render_digits(digits, 2, 2),
        minutes=render_digits(digits, 4, 2),
        seconds=render_digits(digits, 6, 2),
    )


def _render_postgres_days(text: sql.Expression) -> sql.Expression:
    seconds = sql.fill_template(
        "CASE WHEN SUBSTR(:text, 11) ~ '[-+Z]' THEN EXTRACT(EPOCH FROM CAST(:text AS TIMESTAMPTZ)) "
        "ELSE EXTRACT(EPOCH FROM CAST(:text AS TIMESTAMP)) END",
        text=text,
    )
    return sql.fill_template(":seconds / 86400", seconds=sql.cast_to_double(seconds))
