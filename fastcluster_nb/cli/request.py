"""What the user asked for, apart from the method."""

from dataclasses import dataclass
from pathlib import Path

AUTO = "auto"
POINT, COMMA = ".", ","
GREAT_CIRCLE, GOWER = "haversine_km", "gower"


@dataclass(frozen=True)
class Request:
    """The options that the subcommands share. `commands.py` describes them."""

    file: Path
    output: Path | None = None
    plot: Path | None = None
    save: Path | None = None
    json: bool = False
    columns: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    log: tuple[str, ...] = ()
    impute: bool = False
    missing: tuple[str, ...] = ()
    keep: tuple[float, ...] = ()
    scale: str = AUTO
    metric: str = AUTO
    threads: int | None = None
    seed: int = 0
    sheet: str | None = None
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None

    @property
    def by_shape(self) -> bool:
        """Whether the metric compares the shapes of rows, which scaling or dropping a column bends."""
        return self.metric in ("cosine", "correlation")
