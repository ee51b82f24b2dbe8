"""Telling the user's own code from libraries, by where it lies."""

import os

import tidewheel

_FOLDERS = (f"{os.path.dirname(os.__file__)}/", f"{os.path.dirname(tidewheel.__file__)}/", "<")


def is_installed(path: str) -> bool:
    return "/site-packages/" in path or "/dist-packages/" in path


def is_library(path: str) -> bool:
    """True for Python's own modules, installed packages, tidewheel, and code with no file."""
    return path.startswith(_FOLDERS) or is_installed(path)
