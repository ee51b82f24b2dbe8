# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.task_instance import TaskInstance as TaskInstance
from tidewheel.sdk.task_instance import TaskInstanceKey as TaskInstanceKey
from tidewheel.sdk.task_instance import TaskInstance as _RuntimeTaskInstanceProtocol
RuntimeTaskInstanceProtocol = _RuntimeTaskInstanceProtocol
from tidewheel.sdk.dag_run import DagRun as _DagRunProtocol
DagRunProtocol = _DagRunProtocol
from tidewheel.sdk.abstract_operator import AbstractOperator as _Operator
Operator = _Operator
from tidewheel.sdk.asset_events import OutletEventAccessors as _OutletEventAccessorsProtocol
OutletEventAccessorsProtocol = _OutletEventAccessorsProtocol
