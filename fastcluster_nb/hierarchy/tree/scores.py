"""What HDBSCAN's trees say about its rows and clusters, as the hdbscan package defines it."""

import numpy as np

from ...runtime.arrays import Array
from ...runtime.jit import kernel
from .condensed import ROOT, Condensed, density, relative_density
from .stability import NONE, Chosen, Rule, choose

#: A cluster that touches no other counts as this many times the longest edge away from them.
UNTOUCHED = 2


def outlier_scores(tree: Condensed) -> Array:
    """GLOSH: how far each row's density falls short of the highest in its last cluster's branch."""
    lowest = tree.peaks.copy()
    _hand_up_least(tree.parents, lowest)
    return 1 - relative_density(tree.exits, lowest[tree.homes])


@kernel
def _hand_up_least(parents: Array, values: Array) -> None:
    for cluster in range(len(parents) - 1, 0, -1):
        values[parents[cluster]] = min(values[parents[cluster]], values[cluster])


def persistence(tree: Condensed, rule: Rule, chosen: Chosen, labels: Array) -> Array:
    """Each cluster's stability, as a share of what its rows would have at the highest density of all."""
    finite = tree._replace(deaths=tree.peaks, exits=np.maximum(tree.exits, tree.peaks[tree.homes]))
    stabilities = choose(finite, rule).stabilities[chosen.clusters]
    most = _sizes(tree, labels) * density(tree.peaks.min())
    return np.divide(stabilities, most, out=np.ones(len(most)), where=most > 0)


def _sizes(tree: Condensed, labels: Array) -> Array:
    return np.bincount(labels + 1, tree.weights)[1:]


def members(labels: Array, count: int = 0) -> list[Array]:
    """Return the rows of each cluster, of which there are at least `count`."""
    rows = np.flatnonzero(labels > NONE)
    ends = np.bincount(labels[rows], minlength=count).cumsum()
    return np.split(rows[labels[rows].argsort(stable=True)], ends)[:-1]


def exemplars(tree: Condensed, labels: Array) -> list[Array]:
    """Return, for each cluster, the rows that stay longest in each leaf under it."""
    is_leaf = np.bincount(tree.parents[1:], minlength=len(tree.parents)) == 0
    lasts = np.where(is_leaf, tree.deaths, -1)
    return members(np.where(tree.exits == lasts[tree.homes], labels, NONE))


def relative_validity(tree: Condensed, labels: Array, ends: Array, lengths: Array) -> float:
    """DBCV (Moulavi and others, 2014), with the one spanning tree's edges in place of all pairs.

    It sets each cluster's longest own edge against its shortest edge to another.
    """
    sizes, low, high = _sizes(tree, labels), *np.sort(labels[ends]).T
    inside, between = (low == high) & (low > NONE), (low < high) & (low > NONE)
    to_noise = (low == NONE) & (high > NONE)
    # A row that falls out just as the clusters that it links part is noise, yet they touch through it.
    loose = np.where(labels[ends[:, 0]] == NONE, *ends.T)
    links = to_noise & (lengths == tree.exits[loose])
    links &= np.bincount(loose[links], minlength=len(labels))[loose] > 1
    sparseness, separation = np.zeros(len(sizes)), np.full(len(sizes), np.nan)
    np.maximum.at(sparseness, low[inside], lengths[inside])
    np.fmin.at(separation, low[between], lengths[between])
    np.fmin.at(separation, high[between | links], lengths[between | links])
    farthest = lengths[to_noise].min() if len(sizes) == 1 and to_noise.any() else lengths.max()
    separation[np.isnan(separation)] = UNTOUCHED * farthest
    scores = relative_density(sparseness, separation) - relative_density(separation, sparseness)
    return float(sizes @ scores / tree.sizes[ROOT])


def as_table(tree: Condensed, kept: Array, is_weighted: bool) -> Array:
    """List each cluster and then each row under its parent. Rows that were not `kept` leave at once."""
    count, size = len(kept), np.float64 if is_weighted else np.intp
    fields = [("parent", np.intp), ("child", np.intp), ("lambda_val", float), ("child_size", size)]
    table = np.zeros(len(tree.parents) - 1 + count, fields)
    clusters, rows = table[:-count], table[-count:]
    clusters["parent"], clusters["child"] = (
        tree.parents[1:],
        count + np.arange(1, len(tree.parents)),
    )
    clusters["lambda_val"], clusters["child_size"] = density(tree.births[1:]), tree.sizes[1:]
    rows["parent"][kept], rows["child"] = tree.homes, np.arange(count)
    rows["lambda_val"][kept], rows["child_size"] = density(tree.exits), not is_weighted
    rows["child_size"][kept] = tree.weights
    table["parent"] += count
    return table
