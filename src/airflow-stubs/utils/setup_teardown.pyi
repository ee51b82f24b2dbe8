# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.setup_teardown import SetupTeardownContext as SetupTeardownContext
