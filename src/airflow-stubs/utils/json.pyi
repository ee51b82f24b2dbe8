# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.serde import XComEncoder as XComEncoder
from tidewheel.sdk.serde import XComDecoder as XComDecoder
from tidewheel.sdk.runtime.web_json import WebEncoder as WebEncoder
from tidewheel.sdk.runtime.web_json import WebEncoder as _AirflowJsonEncoder
AirflowJsonEncoder = _AirflowJsonEncoder
