# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.params import Param as Param
from tidewheel.sdk.params import ParamsDict as ParamsDict
from tidewheel.sdk.params import DagParam as DagParam
from tidewheel.sdk.params import process_params as process_params
