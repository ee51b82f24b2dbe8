# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.runtime.models import DatasetModel as DatasetModel
from tidewheel.sdk.runtime.models import DatasetEvent as DatasetEvent
