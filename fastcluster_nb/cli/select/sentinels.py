"""Finding numbers that stand for "missing", such as -200 or 9999."""

import re
import shlex

import numpy as np

from ..wording import counted
from .survey import Profile

#: What people and instruments write: runs of nines, round negatives, and the ends of number types.
SUSPECT = re.compile(
    r"-?9{2,}(\.9+)?|-(1|9|[125]0{2,}|7{3,}|8{3,}|9{2,}[78])|-3276[78]|32767|65535"
)
HUGE = 1e30
#: A gap means something only beside this many different ordinary values.
FEWEST_LEVELS = 3
#: A value that occurs once must lie this many times the others' range away from them.
LONE_GAP = 5
#: Below counts and sizes, a negative number this far off is no part of the scale: -1, 0, 1 is one.
NEGATIVE_GAP = 3


def find_sentinel(profiles: dict[str, Profile], kept: tuple[float, ...]) -> str | None:
    """Say which value is suspect. Left in, it makes a cluster of the rows that lack a reading."""
    found: dict[str, list[str]] = {}
    for name, profile in profiles.items():
        for value in (profile.low, profile.high):
            text = f"{value:.7g}" if abs(value) < 1e5 else repr(value).removesuffix(".0")
            suspect = SUSPECT.fullmatch(text) or abs(value) >= HUGE
            if suspect and float(text) not in kept and _stands_apart(value, profile):
                found.setdefault(text, []).append(name)
    if not found:
        return None
    text, names = max(found.items(), key=lambda item: len(item[1]))
    # Elsewhere the same number may be an ordinary reading, which must not be lost.
    is_ordinary = any(p.low < float(text) < p.high for p in profiles.values())
    scopes = [f"{name}=" for name in names] if is_ordinary else [""]
    options = " ".join(shlex.quote(f"--missing={scope}{text}") for scope in scopes)
    others = f" and {counted(len(names) - 1, 'other column')}" if len(names) > 1 else ""
    return (
        f"{text} lies far from the other values of {names[0]!r}{others}, and seems to stand for "
        f'"missing". Pass {options} to skip those rows, or --keep={text} if it is real.'
    )


def _stands_apart(value: float, profile: Profile) -> bool:
    """Values run up to a cap or a floor, but leave a gap before a sentinel."""
    others = profile.sample[profile.sample != value].astype(np.float64)
    levels = np.unique(others)
    if len(levels) < FEWEST_LEVELS:
        return False
    gap = np.abs(levels - value).min()
    spread = levels[-1] - levels[0]
    repeated = len(profile.sample) - len(others) > 1
    if value < 0 <= levels[0]:
        return bool(gap >= NEGATIVE_GAP and (repeated or value <= -99))
    if value > 0 and np.mean(np.floor(levels) % 10 == 9) > 0.5:  # prices: 199, 499, 999
        return False
    return bool(gap > spread * (1 if repeated else LONE_GAP))
