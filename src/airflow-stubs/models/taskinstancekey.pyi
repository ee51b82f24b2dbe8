# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.task_instance import TaskInstanceKey as TaskInstanceKey
