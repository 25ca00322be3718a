"""Ctrl-C and `kill`. DuckDB turns KeyboardInterrupt into an error that does not show its cause."""

import signal
from typing import NoReturn

#: The numbers of the signals that have come.
received: list[int] = []


def listen() -> None:
    for number in signal.SIGINT, signal.SIGTERM:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)


def _interrupt(number: int, frame: object) -> NoReturn:
    received.append(number)
    raise KeyboardInterrupt
