"""Writing a file so that readers see all of it or none of it."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

SCRATCH_PREFIX = ".tidewheel-scratch-"

# Set inside a try: the worker removes this folder, and the scratch folders that it links to,
# even if the try is killed.
try_folder: str | None = None


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a temporary path to write, which replaces `path` if the block ends without an error.

    The temporary path has the same file name, so writers that go by the extension still work,
    but lies in another folder. Any program may create it. Missing parent folders are made.
    """
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with _scratch_folder(_staging_place(target.parent)) as scratch:
        staged = scratch / Path(path).name
        yield staged
        if not staged.exists():
            raise FileNotFoundError(
                f"Nothing was written for {target}. Write to the path that atomic_path gives."
            )
        _publish(staged, target)


def _staging_place(destination: Path) -> Path:
    """A folder on the same file system, if possible out of reach of recursive globs."""
    device = destination.stat().st_dev
    for folder in filter(None, (tempfile.gettempdir(), try_folder)):
        os.makedirs(folder, 0o700, exist_ok=True)
        if os.stat(folder).st_dev == device:
            return Path(folder)
    return destination


@contextmanager
def _scratch_folder(parent: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=parent) as name:
        scratch = Path(name)
        if try_folder:
            os.makedirs(try_folder, 0o700, exist_ok=True)
            Path(try_folder, f"{scratch.name}.link").symlink_to(scratch)
        yield scratch


def _publish(staged: Path, target: Path) -> None:
    try:
        _replace(staged, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        # Two mounts of one file system look alike, yet nothing can be renamed between them.
        with _scratch_folder(target.parent) as scratch:
            _replace(Path(shutil.move(staged, scratch / "staged")), target)


def _replace(staged: Path, target: Path) -> None:
    for written in (*staged.rglob("*"), staged):
        sync(written)
    _inherit_access(staged, target)
    staged.replace(target)
    sync(target.parent)


def _inherit_access(staged: Path, target: Path) -> None:
    """Give the group and mode that writing in place would have given."""
    with suppress(PermissionError):
        if target.exists():
            shutil.copymode(target, staged)
            os.chown(staged, -1, target.stat().st_gid)
        elif (folder := target.parent.stat()).st_mode & 0o2000:
            os.chown(staged, -1, folder.st_gid)


def sync(path: Path) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)
