"""When a DAG runs, and what each run covers. Nothing here reads a clock: `now` is passed in.

The exception is `timetables`, which dresses the same rules in Airflow's public classes.
"""

from tidewheel.schedule.run_ids import run_id_for
from tidewheel.schedule.schedule import Schedule

__all__ = ["Schedule", "run_id_for"]
