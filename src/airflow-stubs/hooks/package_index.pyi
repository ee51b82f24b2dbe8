# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.standard.package_index import PackageIndexHook as PackageIndexHook
