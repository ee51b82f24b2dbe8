"""ObjectStoragePath: pathlib's interface on any file system that fsspec can reach."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, Self

from tidewheel.sdk.runtime import providers


class ObjectStoragePath:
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
            conn_id = conn_id or first.conn_id
        scheme, separator, location = str(first).partition("://")
        if not separator:
            scheme, location = "", scheme
        elif "@" in location.partition("/")[0]:
            named, _, location = location.partition("@")
            conn_id = conn_id or named
        self.protocol = protocol or scheme
        self.conn_id = conn_id
        self.storage_options = storage_options
        self._path = PurePosixPath(location, *map(str, rest))

    def _at(self, path: Any) -> Self:
        return type(self)(
            path, protocol=self.protocol, conn_id=self.conn_id, **self.storage_options
        )

    # Names

    def __str__(self) -> str:
        login = f"{self.conn_id}@" if self.conn_id else ""
        return f"{self.protocol}://{login}{self.path}" if self.protocol else self.path

    def __repr__(self) -> str:
        return f"ObjectStoragePath({str(self)!r})"

    def __fspath__(self) -> str:
        if not self._is_local:
            raise TypeError(f"{self} is not a local file; use its .open() method.")
        return str(self._path)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ObjectStoragePath) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __lt__(self, other: Self) -> bool:
        return str(self) < str(other)

    def __truediv__(self, part: Any) -> Self:
        return self.joinpath(part)

    def joinpath(self, *parts: Any) -> Self:
        return self._at(self._path.joinpath(*map(str, parts)))

    def with_name(self, name: str) -> Self:
        return self._at(self._path.with_name(name))

    def with_suffix(self, suffix: str) -> Self:
        return self._at(self._path.with_suffix(suffix))

    def relative_to(self, other: Any) -> PurePosixPath:
        return self._path.relative_to(ObjectStoragePath(other).path)

    def as_uri(self) -> str:
        return f"{self.protocol or 'file'}://{self.path}"

    @property
    def _is_local(self) -> bool:
        return self.protocol in ("", "file", "local")

    path = property(lambda self: str(self._path))
    name = property(lambda self: self._path.name)
    stem = property(lambda self: self._path.stem)
    suffix = property(lambda self: self._path.suffix)
    suffixes = property(lambda self: self._path.suffixes)
    parts = property(lambda self: self._path.parts)
    parent = property(lambda self: self._at(self._path.parent))
    bucket = container = property(lambda self: self.path.partition("/")[0])
    key = property(lambda self: self.path.partition("/")[2])

    def serialize(self) -> dict[str, Any]:
        return {"path": str(self), "conn_id": self.conn_id, "kwargs": self.storage_options}

    @classmethod
    def deserialize(cls, data: dict[str, Any], version: int) -> Self:
        return cls(data["path"], conn_id=data["conn_id"], **data["kwargs"])

    # Contents

    @cached_property
    def fs(self) -> Any:
        protocol = "file" if self._is_local else self.protocol
        return providers.filesystem(protocol, self.conn_id, self.storage_options)

    def open(self, mode: str = "r", **kwargs: Any) -> Any:
        return self.fs.open(self.path, mode, **kwargs)

    def read_bytes(self) -> bytes:
        return bytes(self.fs.cat_file(self.path))

    def read_text(self, encoding: str = "utf-8") -> str:
        return self.read_bytes().decode(encoding)

    def write_bytes(self, data: bytes) -> int:
        self.fs.pipe_file(self.path, data)
        return len(data)

    def write_text(self, data: str, encoding: str = "utf-8") -> int:
        self.write_bytes(data.encode(encoding))
        return len(data)

    def exists(self) -> bool:
        return bool(self.fs.exists(self.path))

    def is_dir(self) -> bool:
        return bool(self.fs.isdir(self.path))

    def is_file(self) -> bool:
        return bool(self.fs.isfile(self.path))

    def size(self) -> int:
        return int(self.fs.size(self.path))

    def stat(self) -> "_Details":
        return _Details(self.fs.info(self.path))

    def iterdir(self) -> Iterator[Self]:
        return map(self._at, self.fs.ls(self.path, detail=False))

    def glob(self, pattern: str) -> Iterator[Self]:
        return map(self._at, self.fs.glob(f"{self.path}/{pattern}"))

    def rglob(self, pattern: str) -> Iterator[Self]:
        return self.glob(f"**/{pattern}")

    def mkdir(self, mode: int = 0o777, parents: bool = False, exist_ok: bool = False) -> None:
        if not (exist_ok and self.is_dir()):
            self.fs.mkdir(self.path, create_parents=parents)

    def touch(self, mode: int = 0o666, exist_ok: bool = True) -> None:
        if not self.exists():
            self.fs.touch(self.path)
        elif not exist_ok:
            raise FileExistsError(str(self))

    def unlink(self, missing_ok: bool = False) -> None:
        with suppress(*([FileNotFoundError] if missing_ok else [])):
            self.fs.rm_file(self.path)

    def rmdir(self, recursive: bool = True) -> None:
        if not recursive and any(self.iterdir()):
            raise OSError(f"{self} is not empty.")
        self.fs.rm(self.path, recursive=True)

    def copy(self, dst: Any, recursive: bool = False, **kwargs: Any) -> Self:
        target = type(self)(dst)
        if self.is_dir():
            if not recursive:
                raise IsADirectoryError(f"{self} is a folder; pass recursive=True.")
            target.mkdir(parents=True, exist_ok=True)
            for child in self.iterdir():
                if child.path != self.path:  # a bucket lists markers
                    child.copy(target / child.name, recursive=True)
            return target
        if target.is_dir():
            target /= self.name
        if self._is_same_file(target):
            raise shutil.SameFileError(f"{self} cannot be copied onto itself.")
        with self.open("rb") as source, target.open("wb") as copy:
            shutil.copyfileobj(source, copy)
        return target

    def _is_same_file(self, other: Self) -> bool:
        if self._is_local and other._is_local:
            return other.exists() and os.path.samefile(self, other)
        return self.as_uri() == other.as_uri()

    def move(self, path: Any, recursive: bool = False, **kwargs: Any) -> Self:
        target = self.copy(path, recursive)
        self.fs.rm(self.path, recursive=recursive)
        return target

    def rename(self, target: Any) -> Self:
        return self.move(target, recursive=True)

    replace = rename


class _Details(dict[str, Any]):
    st_size = property(lambda self: self["size"])
    st_mtime = property(lambda self: self.get("mtime", 0))
