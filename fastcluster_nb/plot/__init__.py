"""Pictures of clusterings. Each function draws on `ax`, or on a new figure, and returns the axes."""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        "fastcluster_nb.plot needs matplotlib. Install it with: pip install 'fastcluster-nb[plot]'"
    ) from error

from .choices import choice, elbow
from .dendrograms import dendrogram
from .eps_sweep import sweep
from .icicles import condensed_tree
from .k_distance_curve import k_distances
from .scatter import clusters
from .silhouettes import silhouette
from .valleys import reachability

__all__ = [
    "choice",
    "clusters",
    "condensed_tree",
    "dendrogram",
    "elbow",
    "k_distances",
    "reachability",
    "silhouette",
    "sweep",
]
