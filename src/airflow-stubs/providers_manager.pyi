# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.runtime.providers import ProvidersManager as ProvidersManager
from tidewheel.sdk.runtime.providers import HookInfo as HookInfo
from tidewheel.sdk.runtime.providers import ProviderInfo as ProviderInfo
from tidewheel.sdk.runtime.providers import DialectInfo as DialectInfo
