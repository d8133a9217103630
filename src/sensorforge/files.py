"""Write files so that a reader sees the old contents or the new, never a part."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sensorforge.errors import InputError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Give a temporary path beside `path`, which replaces it only if the block succeeds."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; expected the name of a file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Replace a UTF-8 file in one step."""
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def require_writable(folder: Path) -> None:
    """Refuse a folder that could not be written, before the work whose results go there."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write into {folder}: {nearest} is not a writable folder.")


def require_file(path: Path, max_bytes: float) -> None:
    """Refuse a user's file that is missing, or above `max_bytes`."""
    if not path.is_file():
        raise InputError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
    if path.stat().st_size > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes / 1e6:g} MB.")


def read_text(path: Path, max_bytes: float) -> str:
    """Read a user's UTF-8 file, refusing one above `max_bytes`."""
    require_file(path, max_bytes)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None


@contextmanager
def exclusive(folder: Path, wait: float = 60) -> Iterator[None]:
    """Hold a folder, so that two runs aimed at it do not mix their files."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".lock").acquire(timeout=wait)
    except Timeout:
        raise InputError(f"{folder} is in use by another run.") from None
    with held:
        yield
