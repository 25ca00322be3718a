"""How the lines of a text file part into cells."""

import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from .notation import parse
from .quotes import Records

TAB, SPACE = "\t", " "
DELIMITERS = [",", ";", TAB, "|"]
#: The sniffer is slow, so it sees the beginnings of a few lines.
SNIFFED_LINES, SNIFFED_CHARACTERS = 100, 300
#: Spaces part the cells if this share of the lines make no sense as one number.
SPACED_SHARE = 0.1


@dataclass(frozen=True)
class Dialect:
    """`width` is the most cells in a row.

    In an `aligned` file, several spaces or tabs in a row count as one. In a `padded` one, spaces
    stand between a delimiter and a quote.
    """

    delimiter: str
    width: int = 0
    aligned: bool = False
    padded: bool = False

    def rows(self, lines: Iterable[str], strict: bool = True) -> Iterator[list[str]]:
        """Yield each record's cells. With `strict`, a quote that makes no sense is a `csv.Error`."""
        if self.aligned and self.delimiter == SPACE:
            lines = (line.replace(TAB, SPACE).strip() for line in lines)
        skip = (self.aligned or self.padded) and self.delimiter != TAB
        rows = iter(Records(lines, self.delimiter, skip, strict))
        if self.aligned and self.delimiter == TAB:
            return ([cell for cell in row if cell] for row in rows)
        return rows


def find_dialect(lines: list[str], given: str | None) -> Dialect:
    """`lines` are the first of a file, and `given` is its delimiter, if that is known."""
    delimiter = given or _find_delimiter(lines)
    spaced_quote = re.compile('{0} "[^"{0}\r\n]'.format(re.escape(delimiter)))
    dialect = Dialect(delimiter, padded=any(map(spaced_quote.search, lines)))
    widths = _widths(dialect, lines)
    if delimiter in (TAB, SPACE):
        aligned = replace(dialect, aligned=True)
        if _is_aligned(widths, squeezed := _widths(aligned, lines), delimiter):
            dialect, widths = aligned, squeezed
    return replace(dialect, width=max(widths, default=1))


def _find_delimiter(lines: list[str]) -> str:
    import clevercsv

    filled = [line.rstrip("\r\n") + "\n" for line in lines if line.strip()]
    table = [line for line in filled if not line.startswith(("# ", "% "))] or filled
    sample = "".join(line[:-1][:SNIFFED_CHARACTERS] + "\n" for line in table[:SNIFFED_LINES])
    sample = sample.replace("\0", "")
    candidates = DELIMITERS[1:] if _has_decimal_commas(sample) else DELIMITERS
    sniffed = clevercsv.Detector().detect(sample, candidates, method="consistency")
    found = (sniffed and sniffed.delimiter) or max(candidates, key=table[0].count)
    parts_most = statistics.median_low(_widths(Dialect(found), table)) > 1
    return SPACE if not parts_most and _is_spaced(table) else found


def _has_decimal_commas(sample: str) -> bool:
    """They part the lines as evenly as the semicolons or tabs between them, and would fool a sniffer."""
    lines = [re.split("[;\t]", line) for line in sample.splitlines() if re.search(r"\d,\d", line)]
    numeric = sum(
        len(cells) > 1 and all(parse(cell) for cell in cells if "," in cell) for cells in lines
    )
    return 2 * numeric > len(lines)


def _is_spaced(lines: list[str]) -> bool:
    """Tell a table set apart by spaces from one column of names, or of numbers like `1 200 kg`."""
    first, *body = [line.split() for line in lines[:SNIFFED_LINES]]
    several = [words for words in body if len(words) > 1 and any(map(parse, words))]
    if 2 * len(several) <= len(body):
        return False
    if all(len(words) == len(first) and all(map(parse, words)) for words in body):
        return True
    return sum(not parse(" ".join(words)) for words in several) >= SPACED_SHARE * len(body)


def _widths(dialect: Dialect, lines: list[str]) -> list[int]:
    return [len(row) for row in dialect.rows(lines, strict=False) if row] or [1]


def _is_aligned(plain: list[int], squeezed: list[int], delimiter: str) -> bool:
    """Two tabs mostly enclose an empty cell. They only align if that alone makes the rows regular."""
    regular, regular_squeezed = (max(Counter(widths).values()) for widths in (plain, squeezed))
    if delimiter == SPACE:
        return plain != squeezed and regular_squeezed >= regular
    return regular_squeezed > regular and max(squeezed) == statistics.mode(squeezed)
