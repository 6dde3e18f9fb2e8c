"""Machine code on disk. A cache that cannot be used, for whatever reason, is only empty."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import stat
import tempfile
from collections.abc import Iterable
from pathlib import Path

MAX_BYTES = 256 << 20
_DIGEST_BYTES = hashlib.sha256().digest_size
# An entry, or what a writer that was killed has left. The folder may hold other files.
_OWN_NAME = re.compile(r"[0-9a-f]{64}(\.\w+\.tmp)?")


def key_of(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()


def load(key: str) -> bytes | None:
    with contextlib.suppress(OSError):
        path = _open_folder() / key
        entry = path.read_bytes()
        image = entry[_DIGEST_BYTES:]
        if entry[:_DIGEST_BYTES] == _digest(key, image):
            with contextlib.suppress(OSError):
                os.utime(path)
            return image
    return None


def store(key: str, image: bytes) -> None:
    """Readers see the whole entry or none of it, so processes need no lock."""
    with contextlib.suppress(OSError):
        folder = _open_folder()
        descriptor, temporary = tempfile.mkstemp(".tmp", f"{key}.", folder)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(_digest(key, image) + image)
            Path(temporary).replace(folder / key)
        finally:
            Path(temporary).unlink(missing_ok=True)
        _trim(folder)


def _digest(key: str, image: bytes) -> bytes:
    return hashlib.sha256(key.encode() + image).digest()


def _open_folder() -> Path:
    chosen = os.environ.get("SMALLNN_CACHE_DIR")
    if chosen == "":
        raise PermissionError("the cache is turned off")
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    folder = Path(chosen or Path(home, "smallnn"))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Whoever can write an entry can run code in this process.
    status = folder.stat()
    if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError(f"others can write to {folder}")
    return folder


def _trim(folder: Path) -> None:
    """Removes the entries that were used longest ago."""
    entries = [(path.stat(), path) for path in folder.iterdir() if _OWN_NAME.fullmatch(path.name)]
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
        total += status.st_size
        if total > MAX_BYTES:
            path.unlink(missing_ok=True)
