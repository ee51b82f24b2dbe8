# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.standard.empty import EmptyOperator as EmptyOperator
from tidewheel.sdk.standard.empty import EmptyOperator as _DummyOperator
DummyOperator = _DummyOperator
