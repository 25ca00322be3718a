"""Labels and their colours, which are the same in every picture."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.colors import hsv_to_rgb, to_rgb, to_rgba_array
from sklearn.utils.validation import check_is_fitted

from ...runtime.arrays import Array

#: Strong colours only: grey is for noise, and pale tints are for border points.
PALETTE = to_rgba_array([
    "#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#bcbd22",
    "#17becf", "#2a2a8f", "#f2b800", "#00695c", "#a3005c", "#7cdb3c", "#c21fe0", "#5c6b00",
])[:, :3]  # fmt: skip
GREY = to_rgb("#a6a6a6")
#: The share of white in a pale tint.
TINT = 0.55
#: Later colours step through hue, saturation and value by irrational amounts, so none repeats.
STEPS = np.array([0.6180339887, 0.4142135624, 0.7320508076])
LEAST = np.array([0.0, 0.55, 0.6])
#: Labels counted at a time.
BLOCK = 2**19


class Labels:
    """Each row's label in `values`; the distinct ones, sorted, in `names`, with their `sizes`.

    Negative numbers are noise, so the first `noise_kinds` names are not clusters.
    """

    def __init__(self, source: Any, count: int | None = None) -> None:
        values = np.asarray(fitted(source, "labels_") if is_model(source) else source)
        if values.ndim != 1 or not values.size:
            raise ValueError(f"labels must have shape (n_samples,), not {values.shape}.")
        if count not in (None, len(values)):
            raise ValueError(f"There are {len(values):,} labels for {count:,} rows.")
        self.values = values
        self.names, self.sizes = _tally(values)
        self._numbered = self.names.dtype.kind in "biuf"
        if self.names.dtype.kind == "f" and not _are_whole(self.names):
            raise ValueError("labels must be whole numbers or strings, with none missing.")
        self.noise_kinds = int(np.count_nonzero(self.is_noise(self.names)))
        self.noise_size = int(self.sizes[: self.noise_kinds].sum())
        self.n_clusters = len(self.names) - self.noise_kinds

    def is_noise(self, values: Array) -> Array:
        return values < 0 if self._numbered else np.zeros(len(values), bool)

    def codes(self, rows: Array | slice) -> Array:
        """Return the places in `names` of some rows' labels."""
        return self.names.searchsorted(self.values[rows])

    def colours(self, codes: Array) -> Array:
        """A number keeps its colour whichever others are present. Strings go by sorted order."""
        numbers = self.names[codes].astype(np.int64) if self._numbered else codes
        colours = hsv_to_rgb(LEAST + (1 - LEAST) * (numbers[:, None] * STEPS % 1))
        listed = (numbers >= 0) & (numbers < len(PALETTE))
        colours[listed] = PALETTE[numbers[listed]]
        colours[codes < self.noise_kinds] = GREY
        return colours


def pale(colours: Array) -> Array:
    return np.asarray(colours + TINT * (1 - colours))


def is_model(source: Any) -> bool:
    return hasattr(type(source), "fit")


def fitted(model: Any, attribute: str) -> Any:
    check_is_fitted(model)
    if isinstance(getattr(type(model), attribute, None), property):
        return getattr(model, attribute)  # once only, and with its own error
    if not hasattr(model, attribute):
        raise TypeError(f"This picture needs `{attribute}`, which {type(model).__name__} lacks.")
    return getattr(model, attribute)


def _are_whole(numbers: Array) -> bool:
    return bool(((np.abs(numbers) < 2**53) & (numbers == np.floor(numbers))).all())


def _tally(values: Array) -> tuple[Array, Array]:
    blocks = (values[first : first + BLOCK] for first in range(0, len(values), BLOCK))
    if values.dtype.kind in "biuf":
        tallies = [np.unique(block, return_counts=True) for block in blocks]
        found, counts = map(np.concatenate, zip(*tallies, strict=True))
        names, codes = np.unique(found, return_inverse=True)
        return names, np.bincount(codes, counts).astype(np.intp)
    sizes = Counter(value for block in blocks for value in block.tolist())  # strings sort slowly
    try:
        ordered = sorted(sizes)
    except TypeError:
        raise ValueError("labels must be all numbers or all strings, with none missing.") from None
    return np.array(ordered), np.array([sizes[name] for name in ordered])
