# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.runtime.models import AssetModel as AssetModel
from tidewheel.sdk.runtime.models import DatasetEvent as _AssetEvent
AssetEvent = _AssetEvent
