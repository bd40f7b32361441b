"""recap's log messages, as plain lines on stderr."""

import logging
import sys

from recap.text.terminal import printable


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since progress bars put their own stream in its place.
        print(printable(record.getMessage()), file=sys.stderr, flush=True)


def show_logs() -> None:
    logger = logging.getLogger("recap")
    logger.setLevel(logging.INFO)
    logger.handlers = [_Stderr()]
    logger.propagate = False
