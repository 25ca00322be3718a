"""Which encoding a text file has, and how sure that is."""

import codecs
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from ..wording import quoted

UTF_8, WESTERN = "utf-8", "cp1252"
#: Takes any bytes, so that they reach a text output as they were.
ANY_BYTES = "latin-1"
BLOCK = 2**20
FOREIGN_WORD = re.compile(rb"[A-Za-z]{0,20}[\x80-\xff][A-Za-z\x80-\xff]*")


@dataclass(frozen=True)
class Encoding:
    """With a `doubt`, the numbers are right, but letters beyond ASCII may not be."""

    name: str
    has_bom: bool = False
    doubt: str | None = None


def to_utf8(path: Path, given: str | None, copy: Path) -> tuple[Path, Encoding]:
    """Return the text in UTF-8, which is `path` or else the `copy`, and the encoding that it had."""
    if given:
        try:
            _recode(path, given, copy)
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"--encoding {given} does not fit: {error}") from None
        return copy, Encoding(codecs.lookup(given).name)
    with path.open("rb") as file:
        start = file.read(len(codecs.BOM_UTF8))
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return to_utf8(path, "utf-16", copy)
    try:
        with path.open(encoding=UTF_8, newline="") as text:
            while text.read(BLOCK):
                pass
        return path, Encoding(UTF_8, has_bom=start == codecs.BOM_UTF8)
    except UnicodeDecodeError as error:
        doubt = _doubt(FOREIGN_WORD.findall(error.object))
    try:
        return copy, Encoding(_recode(path, WESTERN, copy), doubt=doubt)
    except UnicodeDecodeError:
        doubt = doubt or "The text is neither UTF-8 nor Windows-1252. Pass --encoding."
        return copy, Encoding(_recode(path, ANY_BYTES, copy), doubt=doubt)


def _recode(path: Path, encoding: str, copy: Path) -> str:
    with (
        path.open(encoding=encoding, newline="") as text,
        copy.open("w", encoding=UTF_8, newline="") as out,
    ):
        shutil.copyfileobj(text, out, BLOCK)
    return encoding


def _doubt(words: list[bytes]) -> str | None:
    """A table has too few words to go by a detector's guess, but enough to doubt Windows-1252."""
    import chardet

    words = list(dict.fromkeys(words))
    valid = [word for word in words if word.decode(UTF_8, "ignore").encode() == word]
    if valid and 2 * len(valid) >= len(words):
        return (
            f"The text is UTF-8 in places, as in {quoted(valid[0].decode())}, but not all through. "
            "Correct the file, or pass --encoding."
        )
    guess = chardet.detect(b" ".join(words))["encoding"] or ANY_BYTES
    for word in words:
        ours, theirs = (word.decode(name, "replace") for name in (WESTERN, guess))
        if ours != theirs and any(letter.isalpha() and not letter.isascii() for letter in ours):
            return (
                f"The encoding is in doubt: {quoted(ours)} with --encoding {WESTERN} is "
                f"{quoted(theirs)} with --encoding {guess}. Pass the right one."
            )
    return None
