"""From a file to its `Source`."""

import codecs
import glob
import gzip
import io
import itertools
import re
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet
from charset_normalizer import from_bytes

from ..request import Request
from .header import split_header
from .source import Dialect, Source, numbered

PARQUET = (".parquet", ".pq")
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
#: In order of preference. Latin-1 takes any bytes, so that they reach the output as they were.
ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
SNIFFED_LINES = 1000
#: DuckDB's errors quote the whole line.
LONGEST_CAUSE = 100
LAST_LINE = "\x04"

#: A decimal comma beside a semicolon or a tab. The sniffer would take it for the delimiter.
DECIMAL_COMMA = re.compile(
    rb"(?:[;\t][^,;\t\n]*\d|^[^,;\t\n]*\d(?=,\d[^,\n]*?[;\t]))(,)(?=\d)", re.M
)
QUOTED = re.compile(rb'(?<![^,;|\t\r\n ])(?:"[^"]*")+')
QUOTED_OR_LINE_END = re.compile(rb"(%b)|\r\n?" % QUOTED.pattern)

SNIFF = """
    select Delimiter, len(Columns) from sniff_csv(
        $path, header = false, all_varchar = true, quote = '', comment = '', null_padding = true
        {delimiter})
"""
READ = """
    from read_csv(
        $path, auto_detect = false, header = false, columns = $columns, delim = $delimiter,
        quote = '"', escape = '"', null_padding = true, nullstr = $null, parallel = $parallel,
        compression = 'none', hive_partitioning = false)
"""


def read(request: Request, database: duckdb.DuckDBPyConnection, scratch: Path) -> Source:
    path = request.file
    ending = path.suffix.lower()
    if ending in SPREADSHEETS:
        raise ValueError(f"{path} is a spreadsheet; save it as CSV.")
    if ending == ".npy":
        source = _read_array(path)
    elif ending in PARQUET:
        with path.open("rb") as file:
            table = pyarrow.parquet.ParquetFile(file).read()
        source = Source(table, table.column_names)
    else:
        source = _read_text(request, database, scratch)
    if not len(source.cells):
        raise ValueError(f"{path} has no rows of data.")
    return source


def _read_array(path: Path) -> Source:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise ValueError(f"{path} is not a .npy array of numbers: {error}") from None
    if array.ndim not in (1, 2) or array.dtype.kind not in "biuf":
        raise ValueError(
            f"{path} holds {array.dtype} in the shape {array.shape}, not rows of real numbers."
        )
    matrix = array if array.ndim == 2 else array[:, None]
    return Source(matrix, numbered(matrix.shape[1]))


def _read_text(request: Request, database: duckdb.DuckDBPyConnection, scratch: Path) -> Source:
    path = request.file
    stored = path.read_bytes()
    text = gzip.decompress(stored) if path.suffix.lower() == ".gz" else stored
    text, encoding, has_bom = _as_utf8(text, request.encoding)
    if b"\0" in text[:2]:
        raise ValueError(f"{path} is not text, or needs --encoding utf-16-le or the like.")
    if not text or text.isspace():
        raise ValueError(f"{path} is empty.")
    if text is not stored or not path.is_file():  # a pipe can be read only once
        path = scratch / "text"
        path.write_bytes(text)
    is_tsv = request.file.name.lower().endswith((".tsv", ".tsv.gz"))
    given = request.delimiter or ("\t" if is_tsv else None)
    try:
        delimiter, width = _sniff(text, given, database, scratch / "sample")
        del stored, text
        rows = _parse(path, delimiter, width, database, scratch / "evened")
    except duckdb.Error as error:
        lines = str(error).partition("Possible")[0].splitlines()
        cause = ". ".join(line[:LONGEST_CAUSE].rstrip(".") for line in lines if line)
        raise ValueError(f"{request.file} is not a well-formed table. {cause}") from None
    return split_header(rows, Dialect(delimiter, encoding, has_bom), request.header)


def _as_utf8(raw: bytes, given: str | None) -> tuple[bytes, str, bool]:
    """Return the text in UTF-8, its own encoding, and whether it has a byte-order mark."""
    if given:
        try:
            return raw.decode(given).encode(), given, False
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"--encoding {given} does not fit: {error}") from None
    # Tables are not prose, so every encoding that decodes is let in, however odd the result looks.
    matches = from_bytes(raw, cp_isolation=ENCODINGS, threshold=np.inf, preemptive_behaviour=False)
    match = min(matches, key=lambda match: ENCODINGS.index(match.encoding))
    return raw if match.encoding == "utf_8" else str(match).encode(), match.encoding, match.bom


def _sniff(
    text: bytes, delimiter: str | None, database: duckdb.DuckDBPyConnection, sample: Path
) -> tuple[str, int]:
    """Return the delimiter and the most cells in a row."""
    top = b"".join(itertools.islice(io.BytesIO(text), SNIFFED_LINES))
    # The sniffer gets only the outline. A bad quote would stop it, where the reader names the line,
    # and it does not count an empty last cell.
    lines = QUOTED.sub(b"x", top.removeprefix(codecs.BOM_UTF8)).splitlines()[:SNIFFED_LINES]
    outline = b"".join(line + b"x\n" for line in lines if line)
    sample.write_bytes(outline if delimiter else DECIMAL_COMMA.sub(lambda m: m[0][:-1], outline))
    given = {"delimiter": delimiter} if delimiter else {}
    query = SNIFF.format(delimiter=", delim = $delimiter" if delimiter else "")
    found, width = database.execute(query, {"path": _literal(sample), **given}).fetchall()[0]
    return delimiter or found, width


def _parse(
    path: Path, delimiter: str, width: int, database: duckdb.DuckDBPyConnection, evened: Path
) -> pa.Table:
    def parse(path: Path, parallel: bool) -> pa.Table:
        settings = {
            "path": _literal(path),
            "columns": dict.fromkeys(numbered(width), "varchar"),
            "delimiter": delimiter,
            "parallel": parallel,
            # Nulls are only the cells that a row lacks. In a lone column, blank lines are such rows.
            "null": "\x01" if width > 1 else "",
        }
        return database.sql(READ, params=settings).to_arrow_table()

    try:
        return parse(path, parallel=True)
    except duckdb.Error:
        # DuckDB takes line breaks in cells only on one thread, and no mixed line ends.
        text = QUOTED_OR_LINE_END.sub(lambda found: found[1] or b"\n", path.read_bytes())
    # On one thread it drops all that follows an unclosed quote, so a last line must come through.
    evened.write_bytes(text + f"\n{LAST_LINE}\n".encode())
    rows = parse(evened, parallel=False)
    if not len(rows) or rows.column(0)[-1].as_py() != LAST_LINE:
        raise ValueError(f"A quote opens near line {len(rows) + 1:,}, and is never closed.")
    return rows.slice(0, len(rows) - 1)


def _literal(path: Path) -> str:
    """Keep DuckDB from reading a name as a pattern or an address."""
    return glob.escape(str(path.absolute()))
