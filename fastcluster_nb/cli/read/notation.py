"""Numbers as people write them: `1.234,5`, `$1,200`, `(35)`, `12 %`."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ..request import COMMA, POINT

#: In lower case. Infinities have no distance to anything, so they count as missing too.
MISSING = frozenset(
    [
        *["", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", ".", "..", "..."],
        *["na", "n/a", "n.a.", "<na>", "nan", "-nan", "null", "none", "missing", "\\n"],
        *["inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"],
        *["#n/a", "#na", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"],
    ]
)
YEARS = range(1900, 2101)
CURRENCIES = "$£€¥₹₩₽₺₪₱฿₫₦₴"
#: Currencies that are spelt out before the amount. Any other letters there make a code, as in `A12`.
CURRENCY_WORDS = r"USD|EUR|GBP|CHF|CAD|AUD|NZD|JPY|CNY|INR|BRL|MXN|SEK|NOK|DKK|PLN|(?:kr|Rs|Rp)\.?"

#: Such as `%`, `°C`, `kg`, `km/h`, `sq ft` and `m²`, which is `m2` once normalised.
_UNIT = rf"""[%‰°{CURRENCIES}]
    | (?:°|sq\.?\ )? (?:[kcm]?m[23]|ft[23]|[^\W\d_]{{1,8}}) (?:/[^\W\d_]{{1,3}}[23]?)?"""
_DRESSED = re.compile(
    rf"""(?P<sign>[-+]?) \ ?
    (?P<prefix>(?:[A-Z]{{0,2}}[{CURRENCIES}]|{CURRENCY_WORDS})?) \ ?
    (?P<inner>[-(]?)
    (?P<digits>[.,]?\d(?:[\d.,' ]*[\d.])?(?:[eE][-+]?\d+)?)
    (?P<close>\) | -(?![^\W\d_]) | ) \ ?  # 35- is negative, but 3-Mar and 2-door are not
    (?P<suffix>{_UNIT}|)""",
    re.VERBOSE,
)
#: The accounting format of spreadsheets shows zero as a dash beside the currency.
_ACCOUNTING_ZERO = re.compile(rf"[A-Z]{{0,2}}[{CURRENCIES}] *-|- *[{CURRENCIES}]")
#: Thousands are grouped in threes, or in India in twos and a last three.
_DIGITS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(([{other}' ]\d{{3}})+|([{other}]\d\d)+[{other}]\d{{3}}))"
        rf"([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, other in [(POINT, COMMA), (COMMA, POINT)]
}
_LOOKALIKES = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'")


class Number(NamedTuple):
    """`values` has a reading for each decimal mark under which the cell makes sense."""

    values: dict[str, float]
    unit: str


class Notation(NamedTuple):
    """How a column writes its numbers."""

    mark: str
    unit: str


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


@functools.lru_cache(maxsize=2**12)  # each sampled cell is asked about several times
def parse(cell: str) -> Number | None:
    text = unicodedata.normalize("NFKC", cell).translate(_LOOKALIKES).strip()
    if _ACCOUNTING_ZERO.fullmatch(text):
        return Number({POINT: 0.0, COMMA: 0.0}, text.strip("- "))
    bracketed = text.startswith("(") and text.endswith(")")
    parts = _DRESSED.fullmatch(text[1:-1] if bracketed else text)
    if not parts or (parts["inner"] == "(") != (parts["close"] == ")"):
        return None
    negative = bracketed or parts["sign"] == "-" or parts["inner"] or parts["close"]
    values = {
        mark: (-1 if negative else 1) * _value(parts["digits"], mark)
        for mark, pattern in _DIGITS.items()
        if pattern.fullmatch(parts["digits"])
    }
    # $1,200 is never a fraction. But $1.200 may be one of fuel, or 1,200 pesos.
    if parts["prefix"] in ("$", "£") and POINT in values and COMMA in parts["digits"]:
        values = {POINT: values[POINT]}
    return Number(values, parts["prefix"] + parts["suffix"]) if values else None


def _value(digits: str, mark: str) -> float:
    return float(re.sub(rf"[^-+\deE{mark}]", "", digits).replace(mark, POINT))


def has_unit(number: Number | None, unit: str) -> bool:
    """People leave the sign off some prices, and any unit off zero. But 800 is not 800k."""
    if number is None:
        return False
    if number.unit or not unit:
        return number.unit == unit
    return any(sign in unit for sign in CURRENCIES) or not any(number.values.values())


def value_of(cell: str, notation: Notation) -> float | None:
    number = parse(cell)
    return number.values.get(notation.mark) if number and has_unit(number, notation.unit) else None


def numeric_unit(cells: Iterable[str]) -> str | None:
    """Return the unit, often "", of a column that is at least half numbers; otherwise None."""
    numbers = [parse(cell) for cell in cells if not is_missing(cell)]
    units = Counter(number.unit for number in numbers if number)
    fitting = {unit: sum(has_unit(n, unit) for n in numbers) for unit, _ in units.most_common(2)}
    unit = max(fitting, key=fitting.__getitem__, default="")
    return unit if 2 * fitting.get(unit, 0) >= len(numbers) else None
