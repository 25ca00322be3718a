"""HDBSCAN's choice of clusters from the condensed tree."""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Array
from ...runtime.jit import helper, kernel
from .condensed import ROOT, ROUNDING, Condensed, density, relative_density

NONE = -1


class Rule(NamedTuple):
    """The estimator's parameters that choose clusters."""

    min_size: float
    max_size: float
    leaves: bool
    allow_root: bool
    epsilon: float


class Chosen(NamedTuple):
    """The chosen clusters, in the order of their labels."""

    clusters: Array
    #: By cluster of the tree: the label of the chosen one that it is or lies in, or `NONE`.
    labels: Array
    #: By cluster: its stability, or that of the descendants which outdo it.
    stabilities: Array
    #: All rows start in the root. If it is chosen, it has those that are still in it at this height.
    highest_exit: float


def stabilities_of(tree: Condensed) -> Array:
    """Return each cluster's weight, integrated over the densities at which it lives."""
    starts, count = density(tree.births), len(tree.parents)
    of_rows = tree.weights * (density(tree.exits) - starts[tree.homes])
    of_children = tree.sizes * (starts - starts[tree.parents])
    return np.bincount(tree.homes, of_rows, count) + np.bincount(tree.parents, of_children, count)


def choose(tree: Condensed, rule: Rule) -> Chosen:
    count, stabilities = len(tree.parents), stabilities_of(tree)
    fitting = tree.sizes <= rule.max_size * (1 + ROUNDING)
    if rule.allow_root:
        staying = tree.weights[tree.exits <= tree.deaths[ROOT]].sum()
        fitting[ROOT] = staying <= rule.max_size * (1 + ROUNDING)
        is_cluster = staying >= rule.min_size * (1 - ROUNDING) and tree.deaths[ROOT] < np.inf
        rule = rule._replace(allow_root=bool(is_cluster))
    owners = np.empty(count, np.intp)
    _choose(tree.parents, tree.births, fitting, rule, stabilities, np.zeros(count), owners)
    highest = (rule.epsilon or tree.deaths[ROOT]) if owners[ROOT] == ROOT else np.inf
    if tree.exits.min() > highest:
        owners[:] = NONE
    clusters, labels = np.flatnonzero(owners == np.arange(count)), np.full(count + 1, NONE)
    labels[clusters] = np.arange(len(clusters))
    return Chosen(clusters, labels[owners], stabilities, highest)


def labels_of(tree: Condensed, chosen: Chosen, homes: Array, exits: Array) -> Array:
    """Label rows that leave `homes` at the heights `exits`: noise, if that is before a chosen one's birth."""
    labels, births = chosen.labels[homes], np.append(tree.births[chosen.clusters], 0)
    labels[(exits >= births[labels]) | (exits > chosen.highest_exit)] = NONE
    return labels


def strengths_of(tree: Condensed, chosen: Chosen, labels: Array, heights: Array) -> Array:
    """Return each row's density as a share of its cluster's greatest, or zero for noise."""
    peaks = np.append(tree.peaks[chosen.clusters], 0)
    return np.where(labels == NONE, 0, relative_density(heights, peaks[labels]))


@kernel
def _choose(
    parents: Array,
    births: Array,
    fitting: Array,
    rule: Rule,
    stabilities: Array,
    below: Array,
    owners: Array,
) -> None:
    """Set each cluster's chosen ancestor. `below` holds the best stability among its descendants."""
    for cluster in range(len(owners) - 1, -1, -1):
        wanted = cluster != ROOT or rule.allow_root
        if rule.leaves:
            wanted &= not below[cluster]
            below[parents[cluster]] = 1
        else:
            wanted &= fitting[cluster] and below[cluster] * (1 - ROUNDING) <= stabilities[cluster]
            if not wanted:
                stabilities[cluster] = below[cluster]
            below[parents[cluster]] += stabilities[cluster]
        owners[cluster] = cluster if wanted else NONE
    _keep_topmost(parents, owners)
    for cluster in range(
        len(owners) - 1, 0, -1
    ):  # one born below `epsilon` gives way to its parent
        if (
            owners[cluster] == cluster
            and births[cluster] < rule.epsilon
            and (parents[cluster] != ROOT or rule.allow_root)
        ):
            owners[parents[cluster]] = parents[cluster]
    _keep_topmost(parents, owners)


@helper
def _keep_topmost(parents: Array, owners: Array) -> None:
    for cluster in range(1, len(owners)):
        if owners[parents[cluster]] != NONE:
            owners[cluster] = owners[parents[cluster]]
