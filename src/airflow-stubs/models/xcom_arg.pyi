# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.xcom_arg import XComArg as XComArg
from tidewheel.sdk.xcom_arg import PlainXComArg as PlainXComArg
from tidewheel.sdk.xcom_arg import MapXComArg as MapXComArg
from tidewheel.sdk.xcom_arg import ZipXComArg as ZipXComArg
from tidewheel.sdk.xcom_arg import ConcatXComArg as ConcatXComArg
