"""ObjectStoragePath: pathlib's interface on any file system that fsspec can reach."""

import glob
import os
import posixpath
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partialmethod
from pathlib import PurePosixPath
from typing import Any, Self

from upath import UPath

from tidewheel.sdk.runtime import providers
from tidewheel.sdk.templating import TemplatedPath

_attached: dict[tuple[str, str | None], Any] = {}


def attach(protocol: str, conn_id: str | None = None, *, fs: Any = None, **options: Any) -> None:
    """Have the paths of a protocol and connection use a file system that the caller made."""
    if fs is not None:
        _attached[protocol, conn_id] = fs


def get_fs(scheme: str, conn_id: str | None = None, storage_options: Any = None) -> Any:
    attached = _attached.get((scheme, conn_id))
    return attached or providers.filesystem(scheme, conn_id, storage_options or {})


def _of_name(attribute: str) -> Any:
    """An attribute or a method that needs no file system, so that UPath can answer it."""
    return property(lambda self: getattr(self._path, attribute))


def _renaming(method: str) -> Any:
    return lambda self, *args: self._at(getattr(self._path, method)(*map(str, args)))


def _of_fs(method: str) -> Any:
    return lambda self, *args, **kwargs: getattr(self.fs, method)(self.path, *args, **kwargs)


class ObjectStoragePath(TemplatedPath):
    """`s3://conn_id@bucket/key`, `file:///folder/name` or a plain local path."""

    __version__ = 1
    conn_id: str | None
    storage_options: dict[str, Any]

    def __init__(
        self, *parts: Any, protocol: str = "", conn_id: str | None = None, **storage_options: Any
    ) -> None:
        first, *rest = parts or ("",)
        if isinstance(first, ObjectStoragePath):
            storage_options = first.storage_options | storage_options
        scheme, separator, location = str(first).partition("://")
        if "@" in location.partition("/")[0]:
            named, _, location = location.partition("@")
            conn_id = conn_id or named
        self.conn_id = conn_id or getattr(first, "conn_id", None)
        self.storage_options = storage_options
        self._path = UPath(
            scheme + separator + location, *map(str, rest), protocol=protocol or None
        )

    def _at(self, path: Any) -> Self:
        return type(self)(
            path, protocol=self.protocol, conn_id=self.conn_id, **self.storage_options
        )

    def with_text(self, render: Callable[[str], Any]) -> Self:
        return type(self)(render(str(self)), conn_id=self.conn_id, **self.storage_options)

    # Names

    def __str__(self) -> str:
        login = f"{self.conn_id}@" if self.conn_id else ""
        return str(self._path).replace("://", f"://{login}", 1)

    def __repr__(self) -> str:
        return f"ObjectStoragePath({str(self)!r})"

    def __fspath__(self) -> str:
        if not self._is_local:
            raise TypeError(f"{self} is not a local file; use its .open() method.")
        return str(self.path)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ObjectStoragePath) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __lt__(self, other: Self) -> bool:
        return str(self) < str(other)

    protocol = _of_name("protocol")
    path = _of_name("path")
    parts = _of_name("parts")
    name = _of_name("name")
    stem = _of_name("stem")
    suffix = _of_name("suffix")
    suffixes = _of_name("suffixes")
    match = _of_name("match")
    is_absolute = _of_name("is_absolute")
    as_posix = _of_name("as_posix")
    as_uri = _of_name("as_uri")

    __truediv__ = joinpath = _renaming("joinpath")
    with_name = _renaming("with_name")
    with_stem = _renaming("with_stem")
    with_suffix = _renaming("with_suffix")
    absolute = _renaming("absolute")
    resolve = _renaming("resolve")

    parent = property(lambda self: self._at(self._path.parent))
    parents = property(lambda self: tuple(map(self._at, self._path.parents)))
    bucket = container = property(lambda self: self.path.partition("/")[0])
    key = property(lambda self: self.path.partition("/")[2])
    namespace = property(lambda self: f"{self.protocol}://{self.bucket}".removesuffix("://"))

    def relative_to(self, other: Any) -> PurePosixPath:
        return PurePosixPath(self.path).relative_to(ObjectStoragePath(other).path)

    def is_relative_to(self, other: Any) -> bool:
        return PurePosixPath(self.path).is_relative_to(ObjectStoragePath(other).path)

    @property
    def _is_local(self) -> bool:
        return self.protocol in ("", "file", "local")

    def samestore(self, other: Self) -> bool:
        if self._is_local and other._is_local:
            return True
        return (self.protocol, self.conn_id) == (other.protocol, other.conn_id)

    def serialize(self) -> dict[str, Any]:
        return {"path": str(self), "conn_id": self.conn_id, "kwargs": self.storage_options}

    @classmethod
    def deserialize(cls, data: dict[str, Any], version: int) -> Self:
        return cls(data["path"], conn_id=data["conn_id"], **data["kwargs"])

    # Contents

    @cached_property
    def fs(self) -> Any:
        protocol = "file" if self._is_local else self.protocol
        return get_fs(protocol, self.conn_id, self.storage_options)

    exists = _of_fs("exists")
    is_dir = _of_fs("isdir")
    is_file = _of_fs("isfile")
    size = _of_fs("size")
    checksum = _of_fs("checksum")
    ukey = _of_fs("ukey")
    sign = _of_fs("sign")
    read_block = _of_fs("read_block")
    read_bytes = _of_fs("cat_file")

    def open(self, mode: str = "r", **kwargs: Any) -> Any:
        return self.fs.open(self.path, mode, **kwargs)

    def read_text(self, encoding: str | None = None, errors: str | None = None) -> str:
        return str(self.read_bytes(), encoding or "utf-8", errors or "strict")

    def write_bytes(self, data: bytes) -> int:
        self.fs.pipe_file(self.path, data)
        return len(data)

    def write_text(self, data: str, encoding: str | None = None, errors: str | None = None) -> int:
        self.write_bytes(data.encode(encoding or "utf-8", errors or "strict"))
        return len(data)

    def stat(self) -> "_Details":
        return _Details(self.fs.info(self.path))

    def samefile(self, other_path: Any) -> bool:
        other = ObjectStoragePath(other_path)
        if self._is_local and other._is_local:
            return other.exists() and os.path.samefile(self, other)
        return bool(self.as_uri() == other.as_uri())

    # Folders

    def _require_folder(self) -> None:
        if self.is_file():
            raise NotADirectoryError(f"{self} is a file.")

    def iterdir(self) -> Iterator[Self]:
        self._require_folder()
        listed = self.fs.ls(self.path, detail=False)  # a bucket also lists the folder's own marker
        return (self._at(path) for path in listed if path.rstrip("/") != self.path.rstrip("/"))

    def glob(self, pattern: str) -> Iterator[Self]:
        return map(self._at, self.fs.glob(posixpath.join(glob.escape(self.path), pattern)))

    def rglob(self, pattern: str) -> Iterator[Self]:
        return self.glob(f"**/{pattern}")

    def walk(self) -> Iterator[tuple[Self, list[str], list[str]]]:
        for path, folders, files in self.fs.walk(self.path):
            yield self._at(path), folders, files

    def mkdir(self, mode: int = 0o777, parents: bool = False, exist_ok: bool = False) -> None:
        if not (exist_ok and self.is_dir()):
            self.fs.mkdir(self.path, create_parents=parents)

    def rmdir(self, recursive: bool = True) -> None:
        self._require_folder()
        if not recursive and any(self.iterdir()):
            raise OSError(f"{self} is not empty.")
        if self._is_local or not glob.has_magic(self.path):
            self.fs.rm(self.path, recursive=True)
        else:  # `rm` would read the name as a pattern, and remove whatever else it matches
            for file in self.fs.find(self.path):
                self.fs.rm_file(file)

    # Making, copying and removing

    def touch(self, mode: int = 0o666, exist_ok: bool = True) -> None:
        if not self.exists():
            self.fs.touch(self.path)
        elif not exist_ok:
            raise FileExistsError(str(self))

    def unlink(self, missing_ok: bool = False) -> None:
        with suppress(*([FileNotFoundError] if missing_ok else [])):
            self.fs.rm_file(self.path)

    def _destination(self, given: Any, recursive: bool, into: bool) -> Self:
        """As with `cp`, what is sent to a folder lands inside it."""
        target = type(self)(given)
        if into or target.is_dir():
            target /= self.name
        if self.is_dir() and not recursive:
            raise IsADirectoryError(f"{self} is a folder; pass recursive=True.")
        if self.samefile(target) or (self.samestore(target) and target.is_relative_to(self)):
            raise shutil.SameFileError(f"{self} cannot be put onto or inside itself, at {target}.")
        return target

    def _copy_to(self, target: Self) -> None:
        if self.is_dir():
            target.mkdir(parents=True, exist_ok=True)
            for child in self.iterdir():
                child._copy_to(target / child.name)
        else:
            with self.open("rb") as source, target.open("wb") as copy:
                shutil.copyfileobj(source, copy)

    def copy(self, dst: Any, recursive: bool = False, *, into: bool = False, **_: Any) -> Self:
        target = self._destination(dst, recursive, into)
        self._copy_to(target)
        return target

    def move(self, path: Any, recursive: bool = False, *, into: bool = False, **_: Any) -> Self:
        target = self._destination(path, recursive, into)
        if self._is_local and target._is_local:
            shutil.move(self, target)  # in one step, where the disk allows
            return target
        remove = self.rmdir if self.is_dir() else self.unlink
        self._copy_to(target)
        remove()
        return target

    copy_into = partialmethod(copy, into=True)
    move_into = partialmethod(move, into=True)

    def rename(self, target: Any) -> Self:
        return self.move(target, recursive=True)

    replace = rename


class _Details(dict[str, Any]):
    st_size = property(lambda self: self["size"])
    st_mtime = property(lambda self: self.get("mtime", 0))
