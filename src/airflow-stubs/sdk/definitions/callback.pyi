# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.deadlines import AsyncCallback as AsyncCallback
from tidewheel.sdk.deadlines import SyncCallback as SyncCallback
