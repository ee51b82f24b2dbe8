# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.links import BaseOperatorLink as BaseOperatorLink
