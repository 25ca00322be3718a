"""What the names of columns say: which of them together tell where something is."""

import re

from ..runtime.arrays import Array

LATITUDE = re.compile(r"\b(lat|latitude|latitud|breitengrad)(?=\d*\b)")
LONGITUDE = re.compile(r"\b(lon|lng|long|longitude|longitud|längengrad)(?=\d*\b)")
AXIS = re.compile(
    r"(?:(?:pos|position|coord|utm) )?(x|y|z|easting|northing)(?: (?:m|km|ft|pos|coord|coordinate))?"
)
#: An x and a y whose spreads differ more than this are just two variables.
MOST_ELONGATED = 100


def words(name: str) -> str:
    """`CustomerID` and `customer_id` both give "customer id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def named_places(names: list[str]) -> list[tuple[int, int]]:
    """Pair each latitude with the longitude whose name is otherwise the same."""

    def matching(pattern: re.Pattern[str]) -> dict[str, int]:
        spelt = enumerate(map(words, names))
        return {pattern.sub("", name): at for at, name in spelt if pattern.search(name)}

    longitudes = matching(LONGITUDE)
    return [(at, longitudes[rest]) for rest, at in matching(LATITUDE).items() if rest in longitudes]


def named_axes(names: list[str], spreads: Array) -> list[int]:
    """Return the columns x, y and perhaps z, or easting and northing."""
    axes = {m[1]: at for at, name in enumerate(names) if (m := AXIS.fullmatch(words(name)))}
    if {"easting", "northing"} <= axes.keys():
        return list(axes.values())
    if {"x", "y"} <= axes.keys():
        narrow, wide = sorted(spreads[[axes["x"], axes["y"]]])
        return list(axes.values()) if wide <= MOST_ELONGATED * narrow else []
    return []
