# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.standard.triggers import SuccessTrigger as SuccessTrigger
from tidewheel.sdk.standard.triggers import FailureTrigger as FailureTrigger
