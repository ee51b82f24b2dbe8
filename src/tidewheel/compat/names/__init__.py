"""Every `airflow.*` module of Airflow 1.10, 2 and 3 that we serve, and the names in it.

A key lists the spellings of one module, without the leading `airflow.`. A value lists its names,
which `homes.py` locates; `a=b` offers our `b` under the name `a`.
"""
