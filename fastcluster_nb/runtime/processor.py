"""What the processor that Numba compiles for can do."""

from numba.core import codegen, config

_FEATURES = frozenset(
    (codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES)
    .split(",")
)  # fmt: skip

#: 32-bit lanes in one register.
REGISTER_LANES = 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES else 4

#: 32-bit lanes in one row of a tile. Four accumulators this wide fill half the registers.
TILE_LANES = 64 if "+avx512f" in _FEATURES else 16

#: Whether one instruction multiplies bytes and adds them in fours.
HAS_BYTE_DOT = "+avx512vnni" in _FEATURES or "+avxvnni" in _FEATURES
