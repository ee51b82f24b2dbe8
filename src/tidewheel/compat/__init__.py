"""The `airflow` package, as a table of names onto tidewheel's own.

`modules.py` lists each `airflow.*` module and its names, `homes.py` says where each name is
implemented, and `finder.py` turns the two into modules that import nothing until a name is used.
"""

from tidewheel.compat.finder import activate

__all__ = ["activate"]
