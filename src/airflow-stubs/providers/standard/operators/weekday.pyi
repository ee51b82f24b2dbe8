# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.standard.branching import BranchDayOfWeekOperator as BranchDayOfWeekOperator
