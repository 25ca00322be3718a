"""FasterPAM: make every swap of a medoid for a row that lowers the loss, as soon as it is seen."""

from collections.abc import Callable

import numpy as np

from ...runtime.arrays import Array
from .assignment import Assignment
from .swaps import appraiser_for

#: A swap must lower the loss by this share, which rounding alone never does.
LEAST_GAIN = 1e-11
#: Candidates are appraised together. A batch doubles while none improves, and starts again when one does.
SMALLEST_BATCH, LARGEST_BATCH = 64, 4096
#: One row in so many is on the shortlist.
SHORTLISTED = 32


class Search:
    """Swaps that improve an assignment in place."""

    def __init__(self, state: Assignment) -> None:
        self.state, self.appraise = state, appraiser_for(state)
        #: Each row's latest appraisal. Before the first, rows near a medoid are the likeliest to improve.
        self.changes = state.distances[0].copy()
        #: The rows that have not been appraised since the last swap.
        self.stale = np.ones(state.space.count, bool)

    def settle(self) -> None:
        """Swap among the likeliest rows until none of them helps."""
        shortlist = self.changes.argsort(stable=True)[
            : SMALLEST_BATCH + len(self.stale) // SHORTLISTED
        ]
        while self.state.loss and (stale := shortlist[self.stale[shortlist]]).size:
            self._sweep(stale, lambda done: None)

    def finish(self, most_passes: int) -> tuple[int, bool]:
        """Swap until no row helps. Return the number of passes, and whether that point was reached.

        Only a pass without a swap proves it, so the likeliest rows settle before each.
        """
        for passes in range(1, most_passes + 1):
            self.settle()
            rest = np.flatnonzero(self.stale)
            # Candidates of one cluster lie close together, so most rows are far from all of a batch.
            rest = rest[self.state.slots[0, rest].argsort(stable=True)]
            with self.state.team.stage(f"Pass {passes}", steps=len(rest)):
                self._sweep(rest, self.state.team.advance)
            if not (self.stale.any() and self.state.loss):
                return passes, True
        return most_passes, False

    def _sweep(self, rows: Array, advance: Callable[[int], None]) -> None:
        """Make each batch's best swap. Its other good rows are looked at again with the next."""
        size = SMALLEST_BATCH
        while rows.size and self.state.loss:
            batch = rows[:size]
            changes, slots = self.appraise(batch)
            self.changes[batch], self.stale[batch] = changes, False
            good, best = changes < -LEAST_GAIN * self.state.loss, changes.argmin()
            size = SMALLEST_BATCH if good[best] else min(2 * size, LARGEST_BATCH)
            if good[best] and self._try(int(slots[best]), batch[best]):
                self.stale[:] = True
            again = np.flatnonzero(good & (batch != batch[best]))
            advance(len(batch) - len(again))
            rows = np.concatenate(
                [batch[again[changes[again].argsort(stable=True)]], rows[len(batch) :]]
            )

    def _try(self, slot: int, row: int) -> bool:
        """Undo a swap that only seemed to help, as it may where a matrix is not quite symmetric."""
        old, loss = self.state.medoids[slot], self.state.loss
        self.state.swap(slot, row)
        if not (helped := self.state.loss < loss):
            self.state.swap(slot, old)
        return helped
