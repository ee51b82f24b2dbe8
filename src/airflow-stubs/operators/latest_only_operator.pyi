# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.standard.branching import LatestOnlyOperator as LatestOnlyOperator
