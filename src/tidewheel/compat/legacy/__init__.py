"""Names that Airflow and its providers have since moved or removed, served by current providers.

`moved.py` and `renamed.py` are tables, `finder.py` serves them, `arguments.py` translates old
arguments, and the other modules hold the few classes that have no direct successor.
"""
