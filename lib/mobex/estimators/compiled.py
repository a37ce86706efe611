"""How the samplers are compiled with Numba."""

from collections.abc import Callable
from typing import Any, cast

from numba import njit
from numba.core.registry import cpu_target

from mobex.base.digests import digest, source_digest


def _sources(function: Callable[..., object]) -> list[str]:
    """Compiled code calls nothing outside its own estimator's folder, or its own file."""
    path = function.__module__.removeprefix("mobex.").split(".")
    own = "/".join(path[:-1]) + "/*.py" if len(path) > 2 else "/".join(path) + ".py"
    return [own, "estimators/compiled.py"]


def entry_point[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a function that Python calls: cached on disk, and free of the GIL."""
    # Numba names its cache after the function and watches that one file, so an edit to a
    # helper in another file would otherwise leave old machine code running.
    # Two kinds of processor that save at once could also pick one file, so each has its own name.
    processor = cpu_target.target_context.codegen().magic_tuple()
    function.__qualname__ += "_" + digest(source_digest(*_sources(function)), processor)
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))


def helper[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a function that only compiled code calls, and that allocates no array."""
    # Counting references to the arrays in a state would cost more than a small tree's update.
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, njit(error_model="numpy", forceinline=True, **options)(function))
