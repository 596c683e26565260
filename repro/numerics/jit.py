"""Numba decorators for entry points, subroutines and inlined helpers."""

import functools
import multiprocessing
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
from numba.core import event

from repro.numerics.jit_cache import CompiledCodeCache

# Sums may be reordered; NaN and infinity keep their meaning.
_NUMBA_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
}


class _CompilationListener(event.Listener):
    """Prints one notice per interactive process when compilation delays a call."""

    _has_printed_notice = False

    def on_start(self, compile_event: event.Event) -> None:
        module_name = compile_event.data["dispatcher"].py_func.__module__
        if module_name.startswith("repro.") and not self._has_printed_notice and _is_interactive():
            self._has_printed_notice = True
            print("Compiling for this machine. Later runs skip this step.", file=sys.stderr)

    def on_end(self, compile_event: event.Event) -> None:
        pass


def _is_interactive() -> bool:
    """Return whether this is the main process of a command, a notebook or a terminal session."""
    if sys.stderr is None or multiprocessing.current_process().name != "MainProcess":
        return False
    return "repro.cli" in sys.modules or "ipykernel" in sys.modules or sys.stderr.isatty()


event.register("numba:compile", _CompilationListener())


def jit_subroutine[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Compile a function that other compiled code calls. It is cached on disk where possible."""
    dispatcher = numba.njit(**(_NUMBA_OPTIONS | options))(function)
    with suppress(RuntimeError):  # neither the package directory nor the home directory is writable
        dispatcher._cache = CompiledCodeCache(function)  # as cache=True does with Numba's class
    return cast(Function, dispatcher)


def jit_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a small helper that allocates nothing, inlined and without reference counting."""
    return jit_subroutine(function, forceinline=True, _nrt=False)


def jit_entry_point[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Compile a function that Python calls."""
    dispatcher = jit_subroutine(function, **options)

    @functools.wraps(function)
    def call_dispatcher(*args: Any) -> Any:
        try:
            return dispatcher(*args)
        except SystemError as error:
            # Numba turns a Ctrl-C that arrives during the call into a chain of SystemErrors.
            cause: BaseException = error
            while cause.__cause__ is not None:
                cause = cause.__cause__
            if isinstance(cause, KeyboardInterrupt):
                raise cause from None
            raise

    return cast(Function, call_dispatcher)
