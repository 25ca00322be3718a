"""Slow, obvious twins of the fast routines."""

import math
from fractions import Fraction

import numpy as np
from scipy.sparse.csgraph import connected_components


def squared_distances(A, B):
    """Direct differences in float64, added in the order that defines our distance."""
    terms = (np.asarray(A, np.float64)[:, None] - np.asarray(B, np.float64)) ** 2
    if terms.shape[2] <= 15:
        return terms.cumsum(axis=2)[..., -1]
    terms = np.pad(terms, [(0, 0), (0, 0), (0, -terms.shape[2] % 8)])
    parts = terms.reshape(*terms.shape[:2], -1, 8).cumsum(axis=2)[:, :, -1]
    for half in (4, 2, 1):
        parts = parts[..., :half] + parts[..., half:]
    return parts[..., 0]


def nearest(X, centres):
    return squared_distances(X, centres).argmin(axis=1)


def exact_mean(rows):
    return [float(sum(map(Fraction, column.tolist())) / len(rows)) for column in rows.T]


def rounded_mean(rows):
    """Within a rounding of `exact_mean`, and far quicker."""
    return [math.fsum(column) / len(rows) for column in rows.T.tolist()]


def seeds(X, weights, clusters, trials, random):
    def draw(mass, count):
        running = mass.cumsum()
        return running.searchsorted(random.random_sample(count) * running[-1])

    chosen = [draw(weights, 1)[0]]
    closest = squared_distances(X, X[chosen])[:, 0]
    for _ in range(clusters - 1):
        candidates = draw(weights * closest, trials)
        offers = np.minimum(closest, squared_distances(X, X[candidates]).T)
        best = np.argmax([math.fsum(weights * (closest - offer)) for offer in offers])
        chosen.append(candidates[best])
        closest = offers[best]
    return chosen


def spherical_lloyd(X, centres, iterations):
    def unit(rows):
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    X, centres = unit(X), unit(centres)
    for _ in range(iterations):
        labels = (X @ centres.T).argmax(axis=1)
        centres = unit(np.array([X[labels == c].sum(axis=0) for c in range(len(centres))]))
    return centres, (X @ centres.T).argmax(axis=1)


def reduced_distances(A, B, p):
    """Minkowski distances without the final root."""
    if p == 2:
        return squared_distances(A, B)
    gaps = abs(np.asarray(A, np.float64)[:, None] - np.asarray(B, np.float64))
    return gaps.max(axis=2) if p == np.inf else (gaps**p).sum(axis=2)


def dbscan(near, min_samples, weights=None):
    """Return labels and the core mask, from the matrix of who is in whose neighbourhood."""
    core = near @ (np.ones(len(near)) if weights is None else weights) >= min_samples
    labels = np.full(len(near), -1)
    for seed in np.flatnonzero(core):
        if labels[seed] < 0:
            labels[seed], stack = labels.max() + 1, [seed]
            while stack:
                reached = np.flatnonzero(near[stack.pop()] & (labels < 0))
                labels[reached] = labels[seed]
                stack.extend(reached[core[reached]])
    return labels, core


def fuzzy_memberships(X, centres, m):
    powers = squared_distances(X, centres) ** (-1 / (m - 1))
    return powers / powers.sum(axis=1, keepdims=True)


def replay_along_graph(X, graph, Z, method):
    """Check that each merge of Z is along a least edge, at its value."""
    members = {row: [row] for row in range(len(X))}
    centres = dict(enumerate(X))
    edges = {
        frozenset(pair): math.dist(*X[list(pair)]) for pair in zip(*graph.nonzero(), strict=True)
    }
    edges = {pair: value for pair, value in edges.items() if len(pair) == 2}
    for new, (a, b, height, _) in enumerate(Z.tolist(), len(X)):
        least = min(edges.values())
        assert math.isclose(edges.pop(frozenset([a, b])), least, abs_tol=1e-12)
        assert math.isclose(height, least, abs_tol=1e-12)
        sizes = [1, 1] if method in ("weighted", "median") else [len(members[a]), len(members[b])]
        centres[new] = np.average([centres[a], centres[b]], axis=0, weights=sizes)
        members[new] = members.pop(a) + members.pop(b)
        for other in members.keys() - {new}:
            values = [edges.pop(frozenset([part, other]), None) for part in (a, b)]
            known = [value for value in values if value is not None]
            if not known:
                continue
            if method in ("ward", "centroid", "median"):
                factor = 2 / (1 / len(members[new]) + 1 / len(members[other]))
                value = math.dist(centres[new], centres[other]) * factor ** (
                    0.5 * (method == "ward")
                )
            elif method in ("single", "complete") or len(known) == 1:
                value = min(known) if method == "single" else max(known)
            else:
                value = np.average(known, weights=sizes)
            edges[frozenset([new, other])] = value


def diana(D, rows):
    """Return the diameter of every cluster that is split, by its set of rows."""
    if len(rows) < 2:
        return {}
    rest, splinter = list(rows), []
    while len(rest) > 1:
        to_rest = D[np.ix_(rest, rest)].sum(axis=1) / (len(rest) - 1)
        gains = to_rest - (D[np.ix_(rest, splinter)].mean(axis=1) if splinter else 0)
        if splinter and gains.max() <= 0:
            break
        splinter.append(rest.pop(gains.argmax()))
    return {frozenset(rows): D[np.ix_(rows, rows)].max()} | diana(D, rest) | diana(D, splinter)


def hdbscan(D, min_size, min_samples, leaves=False, single=False, epsilon=0, max_size=np.inf):
    """Return labels and strengths, by removing all edges of one length at a time, longest first."""
    cores = np.sort(D)[:, min_samples - 1]
    reach = np.maximum(D, np.maximum.outer(cores, cores))
    exits, joined = np.zeros(len(D)), reach.copy()
    for via in range(len(D)):  # the height at which two rows are first connected
        np.minimum(joined, np.maximum.outer(joined[:, via], joined[via]), out=joined)

    def density(height):
        return 1 / height if height else np.inf

    def follow(rows, birth, is_root=False):
        """Return the best stability, and its clusters with their births and deaths."""
        live, stability = rows, 0.0
        while True:
            height = joined[np.ix_(live, live)].max()
            parts = connected_components(reach[np.ix_(live, live)] < height, directed=False)[1]
            large = [live[parts == part] for part in np.flatnonzero(np.bincount(parts) >= min_size)]
            exits[live] = height
            staying = len(large[0]) if len(large) == 1 else 0
            stability += (len(live) - staying) * (density(height) - density(birth))
            if not staying:
                break
            live = large[0]
        children = [follow(part, height) for part in large]
        total = sum(score for score, _ in children)
        below = [cluster for _, clusters in children for cluster in clusters]
        if is_root and not (single and height < np.inf):
            return total, below
        members = rows[exits[rows] <= (epsilon or height)] if is_root else rows
        fits = len(live if is_root else rows) <= max_size
        if not large if leaves else fits and total <= stability * (1 + 1e-12):
            return stability, [(members, birth, height)]
        if any(born < epsilon for _, born, _ in below):
            return total, [(members, birth, height)]
        return total, below

    labels, strengths = np.full(len(D), -1), np.zeros(len(D))
    for number, (rows, _, death) in enumerate(follow(np.arange(len(D)), np.inf, True)[1]):
        labels[rows] = number
        peak = death or min(exits[rows][exits[rows] > 0], default=0)
        strengths[rows] = [1 if exit <= peak else peak / exit for exit in exits[rows]]
    return labels, strengths


def attach(D, queries, min_samples):
    """Return the fitted row that each query reaches first, and the height, as the hdbscan package does."""
    others = max(1, min_samples - 1)
    cores, near = np.sort(D)[:, others - 1], queries.argsort(stable=True)[:, : 2 * others]
    distances = np.take_along_axis(queries, near, 1)
    reach = np.maximum(np.maximum(distances, cores[near]), distances[:, [others]])
    return near[np.arange(len(near)), reach.argmin(axis=1)], reach.min(axis=1)


class CondensedTable:
    """The hdbscan package's formulas, on densities, by walking a `condensed_tree_` with no infinite one."""

    def __init__(self, table, labels):
        self.up = {child: (parent, level) for parent, child, level, _ in table.tolist()}
        self.ends = {
            parent: table["lambda_val"][table["parent"] == parent].max()
            for parent in table["parent"]
        }
        paths = [set(self.path(row)[1:]) for row in range(len(labels))]
        self.rows = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
        self.chosen = [max(set.intersection(*(paths[row] for row in rows))) for rows in self.rows]
        leaves = set(self.ends) - {
            self.up[cluster][0] for cluster in self.ends if cluster in self.up
        }
        densest = {
            row
            for row, (home, level) in self.up.items()
            if home in leaves and level == self.ends[home]
        }
        self.exemplars = [sorted(densest & set(rows)) for rows in self.rows]

    def path(self, node):
        return [node, *self.path(self.up[node][0])] if node in self.up else [node]

    def outlier_score(self, row):
        home, level = self.up[row]
        return 1 - level / max(end for at, end in self.ends.items() if home in self.path(at))

    def label(self, neighbour, level):
        for label, cluster in enumerate(self.chosen):
            if cluster in self.path(neighbour) and level > self.up[cluster][1]:
                return label, min(1, level / self.ends[cluster])
        return -1, 0

    def memberships(self, neighbour, distances, new_level=None):
        home, level = self.up[neighbour]
        level, end, meetings = min(level, new_level or np.inf), self.ends[home], []
        for cluster in self.chosen:
            fork = max(set(self.path(home)) & set(self.path(cluster)))
            meetings.append(level if fork in (home, cluster) else self.ends[fork])
        meetings, gaps = (
            np.array(meetings),
            np.array([distances[rows].min() for rows in self.exemplars]),
        )
        if new_level:
            scores = end / np.maximum(end - meetings, 1e-100)
            shares = np.exp(scores - scores.max()) ** 2 / np.sqrt(gaps + 1e-200)
        else:
            shares = np.exp(np.exp(-end / meetings)) / (gaps + 1e-200)
        chance = meetings.max() / max(level, self.ends[self.chosen[meetings.argmax()]])
        return chance * shares / shares.sum()
