"""Writing files so that an interrupt or a full disk leaves earlier ones whole."""

import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A scratch folder. Its files replace their namesakes in `folder`, all or none, and take their modes."""
    folder.mkdir(parents=True, exist_ok=True)
    with _unwinding_on_sigterm(), tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as scratch:
        new, earlier = Path(scratch, "new"), Path(scratch, "earlier")
        new.mkdir()
        earlier.mkdir()
        yield new
        names = sorted(path.name for path in new.iterdir())
        for name in names:
            with (new / name).open("rb+") as file:
                os.fsync(file.fileno())
            if (folder / name).exists():
                # A copy and not a move, so that a crash never leaves the name without a file.
                shutil.copy2(folder / name, earlier / name, follow_symlinks=False)
                shutil.copymode(folder / name, new / name)
        try:
            for name in names:
                (new / name).replace(folder / name)
        except BaseException:
            for name in [name for name in names if not (new / name).exists()]:
                if os.path.lexists(earlier / name):
                    (earlier / name).replace(folder / name)
                else:
                    (folder / name).unlink()
            raise


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """By default SIGTERM ends Python without cleaning up. Only the main thread may change that."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
