# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.notifiers import BaseNotifier as BaseNotifier
