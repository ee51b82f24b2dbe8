# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.runtime.constants import standard_version as ___version__
__version__ = ___version__
