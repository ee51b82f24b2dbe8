# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.standard.branching import BranchDateTimeOperator as BranchDateTimeOperator
