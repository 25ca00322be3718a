"""What a fitted HDBSCAN knows beyond its labels, each part worked out on first use."""

from functools import cached_property

from ...runtime.arrays import Array
from ...runtime.threads import Team
from . import scores
from .condensed import condense
from .stability import Rule, choose, labels_of, strengths_of


class Hierarchy:
    """The condensed tree of a linkage matrix, its chosen clusters, and the labels of its rows."""

    def __init__(self, Z: Array, weights: Array, cores: Array, rule: Rule, team: Team) -> None:
        self.rule = rule
        self.tree = condense(Z, rule.min_size, weights, cores, team)
        self.chosen = choose(self.tree, rule)
        self.labels = labels_of(self.tree, self.chosen, self.tree.homes, self.tree.exits)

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
