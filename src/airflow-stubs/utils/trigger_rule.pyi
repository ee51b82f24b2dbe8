# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.model.states import TriggerRule as TriggerRule
