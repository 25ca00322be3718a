"""What a fitted HDBSCAN knows beyond its labels, each part worked out on first use."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ...geometry.spaces.space import Space
from ...runtime.arrays import Array
from ...runtime.threads import Team
from . import scores
from .condensed import condense
from .membership import Memberships, Predictor
from .stability import Rule, choose, labels_of, strengths_of


class Hierarchy:
    """Threads may share one: at worst they build the same part twice."""

    def __init__(
        self, Z: Array, weights: Array, cores: Array, min_samples: int, rule: Rule, team: Team
    ) -> None:
        self.rule, self._weights, self._min_samples = rule, weights, min_samples
        self.tree = condense(Z, rule.min_size, weights, cores, team)
        self.chosen = choose(self.tree, rule)
        self.labels = labels_of(self.tree, self.chosen, self.tree.homes, self.tree.exits)
        self._space: Space | None = None
        self._predictor: Predictor | None = None
        self._memberships: Memberships | None = None

    def strengths(self) -> Array:
        return strengths_of(self.tree, self.chosen, self.labels, self.tree.exits)

    @cached_property
    def outlier_scores(self) -> Array:
        return scores.outlier_scores(self.tree)

    @cached_property
    def persistence(self) -> Array:
        return scores.persistence(self.tree, self.rule, self.chosen, self.labels)

    @cached_property
    def exemplars(self) -> list[Array]:
        return scores.exemplars(self.tree, self.labels)

    def space(self, embed: Callable[[], Space]) -> Space:
        """Return the space of the fitted rows, which `embed` makes."""
        self._space = self._space or embed()
        return self._space

    def predictor(self, space: Space, team: Team) -> Predictor:
        self._predictor = self._predictor or Predictor(
            space, self._weights, self._min_samples, self.tree, self.chosen, team
        )
        return self._predictor

    def memberships(self, space: Space, queries: Space | None, team: Team) -> Array:
        """Return the soft memberships of new rows, or for None, of the fitted ones."""
        self._memberships = self._memberships or Memberships(
            space, self.exemplars, self.tree, self.chosen
        )
        if queries is None:
            return self._memberships.of(space, np.arange(space.count), None, team)
        return self._memberships.of(
            queries, *self.predictor(space, team).attach(queries, team), team
        )
