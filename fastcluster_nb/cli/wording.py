"""Putting numbers and users' text into messages."""

LONGEST_QUOTE = 40


def one_line(text: str) -> str:
    """Spell out control characters, so that no cell or name can move the terminal's cursor."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in " ".join(text.split()))


def quoted(cell: str) -> str:
    return repr(cell if len(cell) <= LONGEST_QUOTE else cell[:LONGEST_QUOTE] + "...")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
