# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.tasks.resumable import ResumableJobMixin as ResumableJobMixin
