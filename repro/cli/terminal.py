"""Uniform handling of the standard streams and of SIGINT (Ctrl-C) for all commands."""

import _thread
import io
import signal
import sys
import threading
from typing import Any


class _StandardStream(io.FileIO):
    """Discards all output after a failed write, so that the flush at exit cannot fail again."""

    def __init__(self, descriptor: int, description: str) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._description = description
        self._has_failed = False

    def write(self, data: Any) -> int:
        if self._has_failed:
            return len(data)
        try:
            return super().write(data)
        except BrokenPipeError:
            # A reader such as `head` may exit early. The command still finishes its files.
            return len(data)
        except OSError as error:
            self._has_failed = True
            raise OSError(error.errno, error.strerror, self._description) from None


def configure_streams() -> None:
    """Make stdout and stderr write UTF-8, which ``read_baskets`` expects, in any locale."""
    for name, description in ("stdout", "standard output"), ("stderr", "standard error"):
        stream = getattr(sys, name)
        if stream is None or stream is not getattr(sys, f"__{name}__"):
            continue  # the stream is closed, or the caller has replaced it
        stream.flush()
        buffer = io.BufferedWriter(_StandardStream(stream.fileno(), description))
        text_stream = io.TextIOWrapper(buffer, "utf-8", "backslashreplace", line_buffering=True)
        setattr(sys, name, text_stream)


class InterruptHandler:
    """Records SIGINT, since libraries may convert ``KeyboardInterrupt`` or suppress it."""

    is_interrupted = False

    def __enter__(self) -> InterruptHandler:
        self._previous_hook = sys.unraisablehook
        sys.unraisablehook = self._handle_unraisable
        self._is_installed = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )
        if self._is_installed:
            signal.signal(signal.SIGINT, self._handle_signal)
        return self

    def __exit__(self, *exception_info: object) -> None:
        sys.unraisablehook = self._previous_hook
        if self._is_installed:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def _handle_signal(self, *signal_arguments: object) -> None:
        self.is_interrupted = True
        raise KeyboardInterrupt

    def _handle_unraisable(self, event: Any) -> None:
        """Send the interrupt again if a callback raised it where it could not propagate."""
        if isinstance(event.exc_value, KeyboardInterrupt):
            interrupt_timer = threading.Timer(0.01, _thread.interrupt_main)
            interrupt_timer.daemon = True
            interrupt_timer.start()
        elif not self.is_interrupted:
            self._previous_hook(event)
