"""What the processor that Numba compiles for can do."""

import llvmlite.binding as llvm
from numba.core import codegen, config

_FEATURE_LIST = (
    codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
)
_FEATURES = frozenset(_FEATURE_LIST.split(","))

_DOT_OF_BYTES = """
declare <4 x i32> @llvm.vector.partial.reduce.add.v4i32.v16i32(<4 x i32>, <16 x i32>)
define <4 x i32> @probe(<4 x i32> %sums, <16 x i8> %bytes) {
  %wide = sext <16 x i8> %bytes to <16 x i32>
  %products = mul <16 x i32> %wide, %wide
  %new = call <4 x i32> @llvm.vector.partial.reduce.add.v4i32.v16i32(<4 x i32> %sums, <16 x i32> %products)
  ret <4 x i32> %new
}
"""


def _has_sdot() -> bool:
    """On ARM64 the processor's name implies this instruction, so only LLVM's own output tells."""
    triple = llvm.get_process_triple()
    if not triple.startswith(("aarch64", "arm64")):
        return False
    codegen.initialize_llvm()
    name = llvm.get_host_cpu_name() if config.CPU_NAME is None else config.CPU_NAME
    machine = llvm.Target.from_triple(triple).create_target_machine(name, _FEATURE_LIST)
    return "sdot" in machine.emit_assembly(llvm.parse_assembly(_DOT_OF_BYTES))


#: 32-bit lanes in one register.
REGISTER_LANES = 16 if "+avx512bw" in _FEATURES else 8 if "+avx2" in _FEATURES else 4

#: 32-bit lanes in one row of a tile. Four accumulators this wide fill half the registers.
TILE_LANES = 64 if REGISTER_LANES == 16 else 16

#: Whether one instruction multiplies bytes and adds them in fours, on x86 and on ARM64.
HAS_VNNI = {16: "+avx512vnni", 8: "+avxvnni"}.get(REGISTER_LANES) in _FEATURES
HAS_SDOT = _has_sdot()

#: Whether bytes are multiplied by the older x86 instruction, which adds them in pairs, in int16.
SHORT_SUMS = REGISTER_LANES > 4 and not HAS_VNNI

#: Whether bytes are multiplied faster than int16, in any of these ways.
HAS_BYTE_DOT = HAS_VNNI or HAS_SDOT or SHORT_SUMS
