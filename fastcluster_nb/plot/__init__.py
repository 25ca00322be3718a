"""Pictures of clusterings. Each function draws on `ax`, or on a new figure, and returns the axes."""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        "fastcluster_nb.plot needs matplotlib. Install it with: pip install 'fastcluster-nb[plot]'"
    ) from error

from .bands import silhouette
from .points import clusters
from .radii import k_distances, sweep
from .rules import choice, elbow
from .tree import dendrogram

__all__ = ["choice", "clusters", "dendrogram", "elbow", "k_distances", "silhouette", "sweep"]
