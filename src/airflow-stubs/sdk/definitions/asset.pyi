# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.assets import Asset as Asset
from tidewheel.sdk.assets import AssetAlias as AssetAlias
from tidewheel.sdk.assets import AssetAll as AssetAll
from tidewheel.sdk.assets import AssetAny as AssetAny
from tidewheel.sdk.assets import AssetWatcher as AssetWatcher
from tidewheel.sdk.assets import Dataset as Dataset
from tidewheel.sdk.assets import Model as Model
from tidewheel.sdk.assets import BaseAsset as BaseAsset
from tidewheel.sdk.assets import AssetRef as AssetRef
from tidewheel.sdk.assets import AssetNameRef as AssetNameRef
from tidewheel.sdk.assets import AssetUriRef as AssetUriRef
