# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.runtime.masking import mask_secret as mask_secret
from tidewheel.sdk.runtime.masking import redact as redact
from tidewheel.sdk.runtime.masking import should_hide_value_for_key as should_hide_value_for_key
