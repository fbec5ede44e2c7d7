"""Call the compiled march without importing Numba, which would take longer than a whole coarse solve.

Numba compiles the kernels once for each kind of processor. The object code is kept in the user's cache folder, and
llvmlite loads it in a few milliseconds.
"""

import ctypes
import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from platformdirs import user_cache_path

from mfopt.cfd.embedded.version import kernels_version
from mfopt.files import atomically

SYMBOL = "mfopt_march"
_loaded: list[tuple[Callable[..., int], Any]] = []  # the function, and the engine that owns its memory


def _flattened(value: Any) -> Iterator[Any]:
    """A value as Numba's native calling convention passes it."""
    if isinstance(value, np.ndarray):
        assert value.flags.c_contiguous
        yield from (None, None, ctypes.c_int64(value.size), ctypes.c_int64(value.itemsize))
        yield ctypes.c_void_p(value.ctypes.data)
        yield from map(ctypes.c_int64, (*value.shape, *value.strides))
    elif isinstance(value, tuple):
        for member in value:
            yield from _flattened(member)
    else:
        yield ctypes.c_float(float(value)) if isinstance(value, np.float32) else ctypes.c_int64(value)


@cache
def _processor() -> dict[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return {"cpu": llvm.get_host_cpu_name(), "features": llvm.get_host_cpu_features().flatten()}


def _target_machine() -> Any:
    processor = _processor()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(**processor, opt=3, jit=True)


def _compile(arguments: tuple[Any, ...]) -> bytes:
    import numba

    from mfopt.cfd.embedded.kernels.march import march

    signature = tuple(map(numba.typeof, arguments))
    march.compile(signature)
    module = llvm.parse_assembly(march.inspect_llvm(signature))
    entry = module.get_function(march.overloads[signature].fndesc.llvm_func_name)
    assert len(list(entry.arguments)) == 2 + len(list(_flattened(arguments))), "Numba's calling convention has changed"
    entry.name = SYMBOL
    return bytes(_target_machine().emit_object(module))


def load(arguments: tuple[Any, ...]) -> None:
    """Make `march` ready for arguments of these types."""
    if _loaded:
        return
    processor = hashlib.sha256(repr((llvm.get_process_triple(), _processor())).encode()).hexdigest()[:12]
    path = user_cache_path("mfopt") / f"kernels-{kernels_version()}-{processor}.o"
    try:
        code = path.read_bytes()
    except OSError:
        code = _compile(arguments)
        with suppress(OSError):  # With nowhere to write, each job compiles.
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomically(path) as scratch:
                scratch.write_bytes(code)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _loaded.append((ctypes.CFUNCTYPE(ctypes.c_int32)(engine.get_function_address(SYMBOL)), engine))


def march(arguments: tuple[Any, ...]) -> None:
    """Run `kernels.march.march`, after `load`. ctypes releases the GIL meanwhile."""
    result, exception = ctypes.c_void_p(), ctypes.c_void_p()
    _loaded[0][0](ctypes.byref(result), ctypes.byref(exception), *_flattened(arguments))
