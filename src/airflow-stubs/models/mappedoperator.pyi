# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.mapped import MappedOperator as MappedOperator
from tidewheel.sdk.mapped import OperatorPartial as OperatorPartial
