# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.runs.triggers import BaseTrigger as BaseTrigger
from tidewheel.sdk.runs.triggers import BaseEventTrigger as BaseEventTrigger
from tidewheel.sdk.runs.triggers import TriggerEvent as TriggerEvent
from tidewheel.sdk.runs.triggers import StartTriggerArgs as StartTriggerArgs
from tidewheel.sdk.runs.triggers import TaskSuccessEvent as TaskSuccessEvent
from tidewheel.sdk.runs.triggers import TaskFailedEvent as TaskFailedEvent
from tidewheel.sdk.runs.triggers import TaskSkippedEvent as TaskSkippedEvent
from tidewheel.sdk.runs.triggers import BaseTaskEndEvent as BaseTaskEndEvent
