"""Names of the standard library that DAG files import from Airflow modules."""

from datetime import datetime, timedelta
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
    "datetime",
    "runtime_checkable",
    "timedelta",
]
