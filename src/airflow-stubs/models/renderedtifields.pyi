# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.runtime.models import RenderedTaskInstanceFields as RenderedTaskInstanceFields
