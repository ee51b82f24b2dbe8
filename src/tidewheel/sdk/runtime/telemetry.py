"""Collectors of metrics and lineage. tidewheel has neither, so these discard their input."""

from typing import Any, Self


class Discard:
    """Accepts any call, and can be used as a timer."""

    def __getattr__(self, name: str) -> Self:
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *args: Any, **kwargs: Any) -> Self:
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        pass


Stats = Discard()
get_hook_lineage_collector = Discard()
