# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.assets import Dataset as Dataset
from tidewheel.sdk.assets import DatasetAlias as DatasetAlias
from tidewheel.sdk.assets import DatasetAll as DatasetAll
from tidewheel.sdk.assets import DatasetAny as DatasetAny
from tidewheel.sdk.assets import BaseAsset as _BaseDataset
BaseDataset = _BaseDataset
