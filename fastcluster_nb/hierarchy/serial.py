"""Serial work in pieces, between which Ctrl-C is heard."""

from ..runtime.threads import Team

#: A team of one runs its pieces in order, so each may go on from where the last stopped.
IN_ORDER = Team(1)
#: What a step costs that reads a few scattered places in arrays too large for the cache.
SCATTERED_NS = 100
