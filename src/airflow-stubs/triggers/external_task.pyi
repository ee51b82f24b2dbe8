# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.standard.external_task import WorkflowTrigger as WorkflowTrigger
from tidewheel.sdk.standard.trigger_run import DagStateTrigger as DagStateTrigger
