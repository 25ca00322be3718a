"""Putting numbers and users' text into messages."""

LONGEST_QUOTE, LISTED_NAMES = 40, 8


def one_line(text: str) -> str:
    """Spell out control characters, so that no cell or name can move the terminal's cursor."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in " ".join(text.split()))


def shortened(text: str, longest: int = LONGEST_QUOTE) -> str:
    return text if len(text) <= longest else text[:longest] + "..."


def quoted(cell: str) -> str:
    return repr(shortened(cell))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:LISTED_NAMES])) + ", ..." * (len(names) > LISTED_NAMES)
