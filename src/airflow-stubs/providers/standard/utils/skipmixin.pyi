# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.tasks.skipping import SkipMixin as SkipMixin
from tidewheel.sdk.tasks.skipping import XCOM_SKIPMIXIN_KEY as XCOM_SKIPMIXIN_KEY
from tidewheel.sdk.tasks.skipping import XCOM_SKIPMIXIN_SKIPPED as XCOM_SKIPMIXIN_SKIPPED
from tidewheel.sdk.tasks.skipping import XCOM_SKIPMIXIN_FOLLOWED as XCOM_SKIPMIXIN_FOLLOWED
