"""Whatever a public call is handed, it returns or refuses: it never crashes, hangs or reads astray.

Only bounds checking makes a stray read visible. For a long campaign:

    NUMBA_BOUNDSCHECK=1 FUZZ_PROFILE=long python -m pytest tests/test_fuzz.py
"""

import contextlib
import inspect
import math
import os
from random import Random

import numpy as np
import pytest
import scipy.sparse
from hypothesis import HealthCheck, given, note, settings
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import fastcluster_nb as fc

from .samples import KINDS, sample
from .test_hard_inputs import METHODS

pytestmark = pytest.mark.filterwarnings("ignore")

ALWAYS = settings(
    derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("quick", ALWAYS, max_examples=200)
settings.register_profile("long", ALWAYS, max_examples=5000)
PROFILE = settings.get_profile(os.environ.get("FUZZ_PROFILE", "quick"))

REFUSALS = ValueError, TypeError, MemoryError
WAYS = ["value", "value", "arrangement", "dtype"]
FORMATS = ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"]
DTYPES = ["?", "i1", "u8", ">i4", "f2", "f4", ">f4", ">f8", "g", "c16", "O", "U4", "m8[s]"]
FLOATS = [math.nan, math.inf, -math.inf, 1e308, -1e119, 3e38, 1e-119, 5e-324, -0.0, -1.0, 0.5]
#: Nothing between 1,000 and 2**40, where an allocation of that size might succeed.
INTEGERS = [-(2**70), -(2**31), -1, 0, 1, 2, 1000, 2**40, 2**63 - 1, 2**63, 2**70]
SCALARS = [*FLOATS, *INTEGERS, np.int8(127), np.uint64(3), np.float32(2), True, None, "", [], {}]
#: The time that a call takes is rightly in proportion to these.
REPETITIONS = {"max_iter", "n_init", "n_resamples"}

METRICS = ["euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski", "cosine"]
METRICS += ["correlation", "haversine_km", "mahalanobis", "seuclidean", "jaccard", "precomputed"]
#: Sound values, by "call.argument" or by argument. Others keep their defaults until they are spoilt.
SOUND = {
    "Scaler.method": ["zscore", "minmax", "mean"],
    "DivisiveClustering.method": ["kmeans", "diana"],
    "KMedoids.method": ["fasterpam", "clara"],
    "GraphClustering.affinity": ["nearest_neighbors", "nearest_neighbors", "precomputed"],
    "SpectralClustering.affinity": ["rbf", "nearest_neighbors", "precomputed", "poly"],
    "assign_labels": ["kmeans", "discretize", "cluster_qr"],
    "recall": [1, 0.9],
    "estimator": [fc.KMeans(2), fc.DBSCAN()],
    "n_resamples": [2],
    "KMeans.metric": ["euclidean", "cosine", "haversine_km"],
    "choose_k.metric": ["euclidean", "cosine"],
    "method": METHODS,
    "linkage": METHODS,
    "metric": METRICS,
    "init": ["k-means++", "random"],
    "n_clusters": [2, 1, 3, 17, None],
    "k": [1, 2, 9],
    "k_values": [[2], [1, 2, 5]],
    "min_samples": [2, 1, 9],
    "n_neighbors": [2, 1, 9],
    "radius": [1.0, 0, 30],
    "min_cluster_size": [2, 7],
    "eps": [0.1, 1.0, 50.0],
    "eps_values": [[0.1, 2.0]],
    "cut_distance": [0.0, 1.0],
    "p": [0.5, 1, 3],
    "m": [1.01, 3, "auto"],
    "min_size": [None, 1, 2],
    "max_size": [None, 9, 70.5],
    "batch_size": [1, 16],
    "sample_size": [3, 20],
    "share": [0.0, 0.2],
    "cluster_selection_method": ["leaf"],
    "cluster_selection_epsilon": [0.5],
    "store_centers": ["both"],
    "empty_cluster": ["random", "highest_sse"],
    "bisecting_strategy": ["largest_cluster"],
    "compute_full_tree": [False],
    "n_components": [2, 1, 9],
    "covariance_type": ["tied", "diag", "spherical"],
    "init_params": ["k-means++", "random", "random_from_data"],
    "max_eps": [0.0, 1.0],
    "xi": [0.0, 0.3, 1.0],
    "cluster_method": ["dbscan"],
    "bandwidth": [0.1, 2.0],
    "bin_seeding": [True],
    "quantile": [0.0, 0.5, 1.0],
    **{flag: [True] for flag in ("refine", "optimal_ordering", "allow_single_cluster")},
}


def unaligned(array):
    shifted = np.ndarray(array.shape, array.dtype, np.empty(array.nbytes + 1, np.uint8), 1)
    shifted[...] = array
    return shifted


def describe(value):
    """A broken sparse matrix may not survive its own `repr`."""
    if isinstance(value, dict):
        return {key: describe(item) for key, item in value.items()}
    return vars(value) if scipy.sparse.issparse(value) else value


REARRANGEMENTS = [
    unaligned,
    np.asfortranarray,
    np.ravel,
    np.transpose,
    np.zeros_like,
    np.ma.masked_invalid,
    lambda a: a[::-1],
    lambda a: a[:0],
    lambda a: a[:1],
    lambda a: a[:-1],
    lambda a: a[..., :-1],
    lambda a: a[..., None],
    lambda a: np.array(a.sum()),
    lambda a: np.concatenate([a, a]),
    lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    lambda a: np.broadcast_to(a[:1], a.shape),
    lambda a: np.frombuffer(a.tobytes(), a.dtype).reshape(a.shape),
]


class Case:
    """Arguments for one public name that fit together, until one or two are spoilt."""

    def __init__(self, name, random):
        self.name, self.pick, self.metric = name, random.choice, None
        self.count, width = (
            self.pick([1, 2, 3, 9, 17, 20, 33, 65, 130]),
            self.pick([2, 1, 3, 9, 33]),
        )
        self.rows = sample(self.pick(KINDS), self.count, width, self.pick(range(4)))
        self.rows *= self.pick([1, 1, 1, 1e-118, 1e88])

    def call(self, function):
        """Return the function's result, or None if it refuses."""
        parameters = inspect.signature(function).parameters
        names = [name for name in parameters if name not in ("y", "kwds")]
        targets = [name for name in names if self.sound_array(name) is not None] * 3 + names
        spoilt = {self.pick(targets) for _ in range(self.pick([0, 0, 0, 1, 1, 2]) if names else 0)}
        arguments = {"random_state": 0} if "random_state" in names else {}
        for name in sorted(names, key=lambda name: name != "metric"):  # the metric shapes X
            if name in spoilt:
                arguments[name] = self.spoilt(name)
            elif parameters[name].default is inspect.Parameter.empty or self.wants(name):
                arguments[name] = self.sound(name)
            if name == "metric":
                self.metric = arguments.get(name)
        note(f"{function.__qualname__} with {describe(arguments)}")
        with contextlib.suppress(*REFUSALS):
            return function(**arguments)

    def choices(self, name):
        return SOUND.get(f"{self.name}.{name}", SOUND.get(name))

    def wants(self, name):
        known = self.choices(name) or self.sound_array(name) is not None
        return known and self.pick([False, True])

    def sound_array(self, name):
        rows, steps = self.rows, np.arange(self.count)
        match name:
            case "X" if self.metric == "precomputed":
                return squareform(pdist(rows))
            case "X" | "queries":
                return rows
            case "init" | "seeds" | "means_init":
                return rows[:2]
            case "reachability":
                return np.abs(rows[:, 0])
            case "ordering" | "predecessor":
                return steps[::-1] - (name == "predecessor")
            case "labels":
                return steps % 3
            case "sample_weight":
                return steps % 3 + 0.5
            case "connectivity":
                return 1.0 * (np.abs(steps - steps[:, None]) == 2)
            case "Z":
                return hierarchy.linkage(np.vstack([rows, rows[:1]]))
            case "k_values" | "eps_values":
                return np.array(SOUND[name][-1])

    def sound(self, name):
        if self.choices(name):
            return self.pick(self.choices(name))
        array = self.sound_array(name)
        if name == "X" and self.name == "linkage" and self.pick([False, True]):
            return pdist(self.rows)
        if name in ("X", "queries", "connectivity"):
            return self.pick([np.array, np.array, np.float32, self.sparse])(array)
        return array

    def spoilt(self, name):
        if name == "init":  # scikit-learn refuses a sparse one by its type, and prints it
            return self.spoil_dense(self.sound_array(name), self.pick(WAYS))
        if self.sound_array(name) is not None:
            return self.spoil(self.sound_array(name) if self.choices(name) else self.sound(name))
        if name == "metric":
            odd = self.pick(FLOATS)
            self.rows, self.count = self.rows[:17], min(self.count, 17)  # callables are slow
            return lambda a, b=None: odd if b is None or a.sum() > b.sum() else 1.0
        if name == "metric_params":
            key, square = (
                self.pick(["p", "w", "V", "VI", "max_distance"]),
                np.eye(self.rows.shape[1]),
            )
            return {key: self.pick([self.pick(SCALARS), self.spoil(square), self.spoil(square[0])])}
        value = self.pick(SCALARS)
        return min(value, 20) if name in REPETITIONS and isinstance(value, int) else value

    def sparse(self, array):
        kind = self.pick([scipy.sparse.csr_array, scipy.sparse.csr_matrix])
        return kind(array * (np.abs(array) > np.abs(array).mean() / 2)).asformat(self.pick(FORMATS))

    def spoil(self, array):
        if scipy.sparse.issparse(array):
            return self.spoil_sparse(array)
        way = self.pick([*WAYS, "sparse"])
        if way == "sparse" and array.ndim == 2:
            return self.spoil_sparse(self.sparse(array))
        return self.spoil_dense(array, way)

    def spoil_dense(self, array, way):
        if way == "arrangement":
            return self.pick(REARRANGEMENTS)(array)
        if way == "dtype":
            return array.astype(self.pick(DTYPES))
        whole = [-1, self.count, 2 * self.count + 1, 2**31 - 1, -(2**31)]
        array, odd = array.copy(), self.pick(whole + FLOATS * (array.dtype.kind == "f"))
        array.flat[self.pick(range(array.size + 1)) :: self.pick([1 + array.size, 3])] = odd
        return array

    def spoil_sparse(self, matrix):
        """Constructors check a little, so change the matrix afterwards."""
        matrix = matrix.tocoo() if matrix.format == "dok" else matrix.copy()
        if matrix.format == "lil":
            self.pick([matrix.rows, matrix.data])[:1].fill(
                self.pick([[], [-1], [2**30], [0] * 999])
            )
            return matrix
        parts = ["indices", "indptr", "offsets", "coords", "data"]
        part = self.pick([part for part in parts if hasattr(matrix, part)])
        way, old = self.pick(WAYS), getattr(matrix, part)
        if part == "coords":
            matrix.coords = (self.spoil_dense(old[0], way), old[1])[:: self.pick([1, -1])]
        else:
            setattr(matrix, part, self.spoil_dense(old, way))
        return matrix

    def tamper(self, model):
        arrays = [
            name
            for name, value in vars(model).items()
            if (name.endswith("_") or name == "_fit_X") and getattr(value, "ndim", 0)
        ]
        if not arrays:
            return
        name = self.pick(arrays)
        note(f"tampering with {name}")
        setattr(model, name, self.spoil(getattr(model, name)))


def methods_of(model):
    return [
        method
        for name in dir(type(model))
        if not name.startswith(("_", "set_", "get_"))
        and inspect.isfunction(getattr(type(model), name))
        and (method := getattr(model, name, None))
    ]


#: Files of models have a fuzzer of their own, in test_saving.py.
NOT_FUZZED = ("patch", "save", "load")


@pytest.mark.parametrize("name", [name for name in fc.__all__ if not name.endswith(NOT_FUZZED)])
@PROFILE
@given(seed=st.integers(1, PROFILE.max_examples))  # even picks reach far more pairs of faults
def test_a_call_returns_or_refuses(name, seed):
    case = Case(name, Random(f"{name} {seed}"))
    model = case.call(getattr(fc, name))
    if not hasattr(model, "fit") or case.call(model.fit) is None:
        return
    if case.pick([False, True]):
        case.tamper(model)
    for method in methods_of(model):
        if not method.__name__.startswith("fit"):
            case.call(method)
    case.call(case.pick(methods_of(model)))
