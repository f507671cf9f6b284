"""Numba, imported at a kernel's first call: planning imports every stage and must not pay for it."""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from types import CodeType, ModuleType
from typing import Any, TypeVar, cast

import numpy as np
import xxhash

Function = TypeVar("Function", bound=Callable[..., Any])


class _Kernel:
    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        update_wrapper(self, function)
        self.py_func = function
        self.targetoptions = options

    @cached_property
    def _compiled(self) -> Any:
        import numba

        # Numba names the cache after this, and by itself notices an edit only in the kernel's own file.
        self.py_func.__qualname__ += f"_{self.fingerprint}"
        options: dict[str, Any] = {"cache": True, "nogil": True, "no_cfunc_wrapper": True, **self.targetoptions}
        return numba.njit(**options)(self.py_func)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of its code, and of the kernels and constants that it uses."""
        state, names = xxhash.xxh3_64(repr(self.targetoptions).encode()), list[str]()
        for code in _code_objects(self.py_func.__code__):
            state.update(code.co_code + repr([c for c in code.co_consts if not isinstance(c, CodeType)]).encode())
            names += code.co_names
        scopes = [self.py_func.__globals__]
        modules = (scopes[0].get(name) for name in names)
        scopes += [vars(m) for m in modules if isinstance(m, ModuleType) and m.__name__.startswith("curation_assets")]
        for value in (scope[name] for scope in scopes for name in names if name in scope):
            if isinstance(value, _Kernel) and value is not self:
                state.update(value.fingerprint.encode())
            elif isinstance(value, np.ndarray | np.generic):
                state.update(value.tobytes())
            elif isinstance(value, int | float | str | bytes | tuple):
                state.update(repr(value).encode())
        return state.hexdigest()

    @property
    def _numba_type_(self) -> Any:
        """What Numba asks of a global that another kernel calls."""
        return self._compiled._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled(*arguments)


def _code_objects(code: CodeType) -> list[CodeType]:
    return [code, *(each for inner in code.co_consts if isinstance(inner, CodeType) for each in _code_objects(inner))]


def kernel(function: Function) -> Function:
    """Compile a function, and cache the machine code on disk."""
    return cast(Function, _Kernel(function))


def inline(function: Function) -> Function:
    """A kernel that is pasted into its callers, which spares a hot loop the reference counting of its arrays."""
    return cast(Function, _Kernel(function, inline="always"))


def leaf(function: Function) -> Function:
    """A kernel that allocates nothing, and so needs no reference counting at all."""
    return cast(Function, _Kernel(function, _nrt=False))
