"""Atomic file writes: the content goes to a temporary file, which is then renamed over the target."""

import contextlib
import os
import shutil
import uuid
from pathlib import Path

from symciper.errors import InputError


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Write a file in one step, so that a failure leaves any earlier version as it was.

    Parameters
    ----------
    path : str or path
        The file to create or replace. A link is followed, and a replaced file keeps its permissions.
    content : str or bytes
        Text is written as UTF-8, with its line ends unchanged.

    Raises
    ------
    InputError
        If the file cannot be written.
    """
    data = content.encode() if isinstance(content, str) else content
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            Path(path).write_bytes(data)  # a pipe or a device must not be replaced; a folder fails here
        else:
            _write_and_rename(Path(os.path.realpath(path)), data)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Choose another path.") from error


def _write_and_rename(target: Path, data: bytes) -> None:
    """Write a temporary file beside the target, flush it to disk, and rename it to the target."""
    # The tempfile module would make the file private to its owner, whatever the umask says.
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("xb") as stream:
            with contextlib.suppress(OSError):  # a new file, or a file system without permissions
                shutil.copymode(target, temporary)
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)
