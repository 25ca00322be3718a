"""What the processor that Numba compiles for can do."""

from numba.core import codegen, config

_FEATURES = frozenset(
    (codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES)
    .split(",")
)  # fmt: skip

#: 32-bit lanes in one register.
REGISTER_LANES = 16 if "+avx512bw" in _FEATURES else 8 if "+avx2" in _FEATURES else 4

#: 32-bit lanes in one row of a tile. Four accumulators this wide fill half the registers.
TILE_LANES = 64 if REGISTER_LANES == 16 else 16

#: Whether one instruction multiplies bytes and adds them in fours.
HAS_BYTE_DOT = {16: "+avx512vnni", 8: "+avxvnni"}.get(REGISTER_LANES) in _FEATURES

#: The x86 instruction that multiplies int16 and adds them in pairs, where LLVM needs telling.
SHORT_DOT = {16: "llvm.x86.avx512.pmaddw.d.512", 8: "llvm.x86.avx2.pmadd.wd"}.get(REGISTER_LANES)
