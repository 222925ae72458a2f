"""What graft raises and warns of."""

import os
import warnings
from pathlib import Path


class Error(Exception):
    """Everything that graft raises of a model, a graph, a file or their data."""

    __module__ = "graft"


class FileError(Error):
    """A file that is missing, unwritable, cut short, damaged or of another format."""

    __module__ = "graft"


class UnsupportedError(Error):
    """A valid request that graft cannot carry out: an unknown operator, type or attribute value."""

    __module__ = "graft"


class AbortedError(Error):
    """Work that was given up, which says nothing against the model. It stays usable."""

    __module__ = "graft"


class OutOfMemoryError(AbortedError, MemoryError):
    """The machine, or the `memory` of `Limits`, has no room."""

    __module__ = "graft"


class CancelledError(AbortedError):
    """The `should_stop` of `Limits` said so."""

    __module__ = "graft"


class DeadlineError(AbortedError, TimeoutError):
    """The `timeout` of `Limits` has passed."""

    __module__ = "graft"


class Notice(UserWarning):
    """Trouble that stops nothing, such as a harmless fault in a model."""

    __module__ = "graft"


def notify(message: str) -> None:
    warnings.warn(message, Notice, stacklevel=2, skip_file_prefixes=(_PACKAGE,))


_PACKAGE = f"{Path(__file__).parent}{os.sep}"
