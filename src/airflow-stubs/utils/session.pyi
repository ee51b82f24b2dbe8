# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.runtime.orm import create_session as create_session
from tidewheel.sdk.runtime.orm import provide_session as provide_session
from tidewheel.sdk.runtime.orm import NEW_SESSION as NEW_SESSION
