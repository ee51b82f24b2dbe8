# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.deadlines import DeadlineAlert as DeadlineAlert
from tidewheel.sdk.deadlines import DeadlineReference as DeadlineReference
from tidewheel.sdk.deadlines import AsyncCallback as AsyncCallback
from tidewheel.sdk.deadlines import SyncCallback as SyncCallback
from tidewheel.sdk.deadlines import BaseDeadlineReference as BaseDeadlineReference
