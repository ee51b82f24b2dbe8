# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.dags.dag import DAG as DAG
from tidewheel.sdk.dags.decorator import dag as dag
from tidewheel.sdk.runtime.constants import DagStateChangeCallback as DagStateChangeCallback
from tidewheel.sdk.runtime.constants import ScheduleArg as ScheduleArg
