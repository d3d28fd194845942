"""Turn a kernel into a function that takes NumPy arrays and runs without the GIL."""

import ctypes
from annotationlib import Format, get_annotations
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import binding, ir

from leastwrong.jit.language import FLOAT, INT, Code, Value
from leastwrong.parallel import shared

# A kernel's annotations say how each argument is passed. Arrays must be contiguous.
type Int = Value
type Float = Value
type Ints = Value
type Floats = Value

_PASSED_AS: dict[str, tuple[Any, Any]] = {
    "Int": (INT, ctypes.c_int64),
    "Float": (FLOAT, ctypes.c_double),
    "Ints": (INT.as_pointer(), ctypes.c_void_p),
    "Floats": (FLOAT.as_pointer(), ctypes.c_void_p),
}


class Compiled:
    def __init__(self, kernel: Callable[..., None]) -> None:
        kinds = [
            _PASSED_AS[annotation]
            for annotation in get_annotations(kernel, format=Format.STRING).values()
            if annotation in _PASSED_AS
        ]
        source = ir.Module()
        signature = ir.FunctionType(ir.VoidType(), [kind for kind, _ in kinds])
        function = ir.Function(source, signature, "kernel")
        code = Code(function)
        kernel(code, *(Value(code, argument) for argument in function.args))
        code.builder.ret_void()

        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        machine = binding.Target.from_default_triple().create_target_machine(
            binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten(), opt=1, jit=True
        )
        module = binding.parse_assembly(str(source))
        # Kernels are vectorised and unrolled as written: they only need variables in registers.
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        tuning = binding.create_pipeline_tuning_options()
        passes.run(module, binding.create_pass_builder(machine, tuning))
        self._engine = binding.create_mcjit_compiler(module, machine)
        self._engine.finalize_object()
        prototype = ctypes.CFUNCTYPE(None, *(kind for _, kind in kinds))
        self._function = prototype(self._engine.get_function_address("kernel"))

    def __call__(self, *arguments: Any) -> None:
        if not all(
            a.flags.contiguous for a in arguments if isinstance(a, np.ndarray) and a.ndim == 1
        ):
            raise TypeError("A kernel would misread a vector that is not contiguous.")
        self._function(*(a.ctypes.data if isinstance(a, np.ndarray) else a for a in arguments))


_compile = cache(Compiled)


@cache
def can_compile() -> bool:
    """Some systems forbid executable memory, and there a kernel would crash the process."""
    try:
        binding.check_jit_execution()
    except OSError:
        return False
    return True


def compiled(kernel: Callable[..., None]) -> Compiled:
    """Ask `can_compile` first."""
    with shared.lock:  # LLVM compiles one module at a time
        return _compile(kernel)
