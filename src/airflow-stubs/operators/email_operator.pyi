# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.standard.email import EmailOperator as EmailOperator
from tidewheel.sdk.runtime.email import send_email as send_email
