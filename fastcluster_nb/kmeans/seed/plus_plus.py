"""Greedy k-means++ (Arthur and Vassilvitskii, 2007), drawing as scikit-learn draws."""

import math

import numpy as np
from numpy.random import RandomState

from ...runtime.arrays import Array
from ...runtime.progress import progress
from ..backends.backend import Space
from .potential import draw, recount

#: Tallies are summed afresh once the potential falls to this share, before cancellation shows.
STALE = 2.0**-8


def default_trials(clusters: int) -> int:
    return 2 + int(math.log(clusters))


def plus_plus(space: Space, clusters: int, random: RandomState, verbose: bool = False) -> Array:
    """Return starting centres."""
    seeds = choose_seeds(space, clusters, default_trials(clusters), random, verbose)
    return np.asarray(space.X.take(seeds))


def choose_seeds(
    space: Space, clusters: int, trials: int, random: RandomState, verbose: bool = False
) -> Array:
    """Return rows: each is the best of `trials` that are drawn in proportion to their potential."""
    seeder, weights = space.seeder(trials), space.weights
    potential, stretches = seeder.potential, seeder.potential.tallies.shape[1]
    seeds, candidates = np.empty(clusters, np.int64), np.empty(trials, np.int64)
    running, counted = np.zeros(stretches + 1), math.inf

    def draw_candidates(count: int) -> Array:
        nonlocal counted
        shares = random.random_sample(count)
        if counted == math.inf or draw(potential, shares, candidates, running) < STALE * counted:
            space.team.run(recount, stretches, 2 * potential.rows, potential)
            counted = draw(potential, shares, candidates, running)
        if not counted and weights.size:  # every row that counts is a seed already
            candidates[:] = np.flatnonzero(weights)[0]
        return candidates[:count]

    potential.closest[: potential.rows] = 1  # the first seed is drawn by weight alone
    first = draw_candidates(1)
    potential.closest[: potential.rows] = counted = math.inf
    seeds[0] = seeder.add_best(first)
    for step in progress(range(1, clusters), "k-means++", verbose):
        seeds[step] = seeder.add_best(draw_candidates(trials))
    seeder.close()
    return seeds
