# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.triggers import BaseTrigger as BaseTrigger
from tidewheel.sdk.triggers import BaseEventTrigger as BaseEventTrigger
from tidewheel.sdk.triggers import TriggerEvent as TriggerEvent
from tidewheel.sdk.triggers import StartTriggerArgs as StartTriggerArgs
from tidewheel.sdk.triggers import TaskSuccessEvent as TaskSuccessEvent
from tidewheel.sdk.triggers import TaskFailedEvent as TaskFailedEvent
from tidewheel.sdk.triggers import TaskSkippedEvent as TaskSkippedEvent
