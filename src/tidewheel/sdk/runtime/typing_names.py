"""What Airflow once had to backport, and Python now has."""

from functools import cache, cached_property
from typing import Literal, ParamSpec, Protocol, Self, TypedDict, TypeGuard, runtime_checkable

__all__ = [
    "Literal",
    "ParamSpec",
    "Protocol",
    "Self",
    "TypeGuard",
    "TypedDict",
    "cache",
    "cached_property",
    "runtime_checkable",
]
