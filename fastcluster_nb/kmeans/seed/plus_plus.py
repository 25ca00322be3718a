"""Greedy k-means++ (Arthur and Vassilvitskii, 2007), drawing as scikit-learn draws."""

import math

import numpy as np
from numpy.random import RandomState

from ...runtime.arrays import Array
from ...runtime.sorting import fill
from ..backends.backend import Backend
from .potential import draw, recount

#: Tallies are summed afresh once the potential falls to this share, before cancellation shows.
STALE = 2.0**-8


def default_trials(clusters: int) -> int:
    return 2 + int(math.log(clusters))


def plus_plus(backend: Backend, clusters: int, random: RandomState) -> Array:
    """Return starting centres."""
    seeds = choose_seeds(backend, clusters, default_trials(clusters), random)
    return np.asarray(backend.X.take(seeds))


def choose_seeds(backend: Backend, clusters: int, trials: int, random: RandomState) -> Array:
    """Return rows: each is the best of `trials` that are drawn in proportion to their potential."""
    seeder, weights, team = backend.seeder(trials), backend.weights, backend.team
    potential, stretches = seeder.potential, seeder.potential.tallies.shape[1]
    seeds, candidates = np.empty(clusters, np.int64), np.empty(trials, np.int64)
    running, counted, closest = np.zeros(stretches + 1), 0.0, potential.closest[: potential.rows]

    def draw_candidates(count: int, afresh: bool) -> Array:
        nonlocal counted
        shares = random.random_sample(count)
        if afresh or draw(potential, shares, candidates, running) < STALE * counted:
            team.run(recount, stretches, 2 * potential.rows, potential)
            counted = draw(potential, shares, candidates, running)
        if not counted and weights.size:  # every row that counts is a seed already
            candidates[:] = np.flatnonzero(weights)[0]
        return candidates[:count]

    fill(closest, 1, team)  # the first seed is drawn by weight alone
    first = draw_candidates(1, afresh=True)
    fill(closest, math.inf, team)  # the distance to the nearest of no seeds
    seeds[0] = seeder.add_best(first)
    for step in team.steps("k-means++", range(1, clusters)):
        choose = seeder.add_best if step < clusters - 1 else seeder.last_seed
        seeds[step] = choose(draw_candidates(trials, afresh=step == 1))
    return seeds
