"""LLVM's share of compiling: a kernel is optimised once, with its helpers inside it.

Left to itself, Numba optimises every function three times and makes machine code for it, and then
does all that again in each caller.
"""

from typing import Any

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.environment import lookup_environment
from numba.core.runtime import rtsys

from .waiting import attend

#: Each function has a global with this prefix, through which `print` reaches Python.
_ENVIRONMENT = "_ZN08NumbaEnv"


class _Library(JITCodeLibrary):
    def add_linking_library(self, library: Any) -> None:
        if library is not rtsys.library:  # the allocator, which no kernel calls
            super().add_linking_library(library)

    def _optimize_functions(self, module: Any) -> None:
        attend()


class HelperLibrary(_Library):
    """Holds a helper as tidied LLVM code, and never as machine code."""

    def _optimize_final_module(self) -> None:
        passes = llvm.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(self._final_module, self._codegen._pass_builder())

    def _finalize_final_module(self) -> None:
        for variable in self._final_module.global_variables:
            if variable.name.startswith(_ENVIRONMENT):
                variable.linkage = "linkonce_odr"  # dropped unless it is used
        self._finalized = True


class KernelLibrary(_Library):
    """Holds a kernel, and the wrapper that unpacks its arguments from Python."""

    def add_ir_module(self, module: Any) -> None:
        if module.name == "wrapper":
            # It is larger than most kernels, but only calls Python, so optimising gains nothing.
            for function in module.functions:
                if not function.is_declaration:
                    function.attributes.add("noinline")
                    function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        builder = self._codegen._pass_builder()
        builder.getModulePassManager().run(self._final_module, builder)
        attend()

    def _finalize_final_module(self) -> None:
        super()._finalize_final_module()
        for variable in self._final_module.global_variables:
            if (environment := lookup_environment(variable.name)) is not None:
                self._codegen.set_env(variable.name, environment)
