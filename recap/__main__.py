"""The `recap` program. It imports almost nothing until it can end quietly on Ctrl-C."""

import signal
from types import FrameType


def start() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    from recap.cli.main import main

    main()


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Exit as Ctrl-C should. A half-imported library would turn an exception into its own error."""
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    if frame:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
    raise KeyboardInterrupt


if __name__ == "__main__":
    start()
