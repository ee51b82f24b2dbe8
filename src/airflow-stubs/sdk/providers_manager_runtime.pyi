# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.runtime.providers import ProvidersManager as _ProvidersManagerTaskRuntime
ProvidersManagerTaskRuntime = _ProvidersManagerTaskRuntime
