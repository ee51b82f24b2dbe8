# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.skipping import BaseBranchOperator as BaseBranchOperator
from tidewheel.sdk.skipping import BranchMixIn as BranchMixIn
from tidewheel.sdk.skipping import SkipMixin as SkipMixin
