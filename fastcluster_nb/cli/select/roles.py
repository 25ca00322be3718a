"""Telling measurements from numbers that only name, count or date their rows."""

import re

import numpy as np

from ...inputs.column_names import words
from ..read.notation import YEARS
from .columns import Column
from .survey import Profile
from .text_columns import DATES

#: With whole numbers, a name like these settles it.
IDENTIFIER = re.compile(
    r"""(.*\ )?(id|ids|uid|uuid|guid|identifier|sku|ean|upc|isbn|ssn|fips|zip|zipcode|postcode)(\ \d+)?
    | (.*\ )?(zip[359]|postal|postalcode|plz)
    | id\ .*
    | (account|case|client|cust|customer|device|emp|employee|item|member|object|order|passenger
      |patient|person|product|record|row|sample|session|store|student|subject|transaction|user)
      \ ?(id|no|nr|num|number|key)
    | (.*\ )?(?<!of\ )code
    | (invoice|phone|telephone|mobile|serial|ticket)\ (no|nr|num|number)
    | unnamed\ \d+ | index\ level\ \d+""",
    re.VERBOSE,
)
#: These can be measurements too, so the numbers must also be all different.
MAYBE_IDENTIFIER = re.compile(
    r"(.* )?(no|nr|number|key)|index|idx|row|phone|telephone|serial|ticket"
)
#: Words under such a name are no categories, even if they repeat. Those of a `code` may be.
NAMED_ID = re.compile(r"(.* )?(id|uid|uuid|guid|identifier)|id .*")
EARLIER_RESULT = re.compile(r"cluster( \d+)?")
DATE = re.compile(r"(.* )?(date|datetime|datum|dt|timestamp)( .*)?|day")
#: Alone, this dates the row; "year built" describes it.
YEAR = ("year", "yr")
TIME = re.compile(r"(.* )?(time|ts|epoch|at)( .*)?")
#: 1927 to 2064 as spreadsheets count days; 1990 to 2065 in Unix time, and its other units.
SPREADSHEET_DAYS = (10_000, 60_000)
UNIX_SECONDS = (6.3e8, 3e9)
UNIX_UNITS = (1, 1e3, 1e6, 1e9)
#: Fewer rows than this can count upwards, or fill most of a range without repeats, by chance.
SHORTEST_COUNT, SHORTEST_SHUFFLE, MOST_OF_RANGE = 8, 20, 0.9
#: Zero-padded numbers that reach this are codes even with repeats, unlike months or clock times.
LONG_CODE = 10_000


def reason_to_leave_out(
    column: Column, header: str, profile: Profile, by_shape: bool
) -> str | None:
    """`header` is the column's name as the file has it, which may be blank.

    Where rows are compared `by_shape`, a constant is part of that shape.
    """
    if not profile.count:
        return "empty"
    if profile.low == profile.high and not by_shape:
        return "constant"
    name = words(header)
    if _is_serial_time(name, profile):
        return DATES
    values = profile.sample
    if not values.size or (values != np.floor(values)).any():
        return None
    all_differ = len(np.unique(values)) == len(values)
    if EARLIER_RESULT.fullmatch(name):
        return "the labels of an earlier clustering"
    if IDENTIFIER.fullmatch(name) or (all_differ and _may_name_rows(name, header)):
        return "an identifier, by its name"
    if column.place == 0 and not header.strip():  # a joined frame's index has repeats
        return "an identifier: row names, under an empty header"
    if column.zero_padded and (all_differ or profile.high >= LONG_CODE):
        return "an identifier, by its leading zeros"
    if _is_compact_date(profile):
        return DATES
    if all_differ and _is_counter(profile):
        return "an identifier: it counts the rows"
    return None


def _may_name_rows(name: str, header: str) -> bool:
    return bool(MAYBE_IDENTIFIER.fullmatch(name)) if name else header.strip() in ("", "#")


def _is_counter(profile: Profile) -> bool:
    span = profile.high - profile.low + 1
    if profile.count >= SHORTEST_SHUFFLE:
        return MOST_OF_RANGE * span <= profile.count <= span
    return profile.count >= SHORTEST_COUNT and bool((np.diff(profile.sample) == 1).all())


def _is_serial_time(name: str, profile: Profile) -> bool:
    def within(first: float, last: float) -> bool:
        return first <= profile.low and profile.high <= last

    if DATE.fullmatch(name) and within(*SPREADSHEET_DAYS):
        return True
    if name in YEAR and within(YEARS[0], YEARS[-1]):
        return True
    is_unix = any(within(*np.multiply(UNIX_SECONDS, unit)) for unit in UNIX_UNITS)
    return is_unix and bool(TIME.fullmatch(name) or DATE.fullmatch(name))


def _is_compact_date(profile: Profile) -> bool:
    """Whether every value reads like 20240131."""
    if not 1900_01_01 <= profile.low <= profile.high <= 2100_12_31:
        return False
    months = profile.sample // 100 % 100
    days = profile.sample % 100
    return bool(((months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)).all())
