"""What the user asked for, apart from the method."""

from dataclasses import dataclass
from pathlib import Path

POINT, COMMA = ".", ","
GREAT_CIRCLE = "haversine_km"


@dataclass(frozen=True)
class Request:
    """The options that every subcommand shares. `commands.py` describes them."""

    file: Path
    output: Path | None = None
    plot: Path | None = None
    json: bool = False
    columns: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    keep: tuple[float, ...] = ()
    scale: str = "auto"
    metric: str = "auto"
    threads: int | None = None
    seed: int = 0
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
