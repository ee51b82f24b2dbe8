# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.model.states import RunType as _DagRunType
DagRunType = _DagRunType
from tidewheel.sdk.runtime.constants import DagRunTriggeredByType as DagRunTriggeredByType
from tidewheel.sdk.markers import NOTSET as NOTSET
from tidewheel.sdk.markers import ArgNotSet as ArgNotSet
