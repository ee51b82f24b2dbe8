"""Names of the standard library that DAG files import from Airflow modules."""

import json
import logging
import os
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from functools import cache, cached_property
from typing import (  # noqa: UP035
    Any,
    Dict,
    List,
    Literal,
    Optional,
    ParamSpec,
    Protocol,
    Self,
    TypedDict,
    TypeGuard,
    Union,
    runtime_checkable,
)

import pendulum

from tidewheel.sdk.logs import get_logger

log = get_logger("airflow")

__all__ = [
    "Any",
    "Callable",
    "Dict",
    "Iterable",
    "List",
    "Literal",
    "Optional",
    "ParamSpec",
    "Protocol",
    "Self",
    "Sequence",
    "TypeGuard",
    "TypedDict",
    "Union",
    "cache",
    "cached_property",
    "datetime",
    "json",
    "log",
    "logging",
    "os",
    "pendulum",
    "runtime_checkable",
    "timedelta",
]
