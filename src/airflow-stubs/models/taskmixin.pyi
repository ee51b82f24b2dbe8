# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.dependencies import DAGNode as DAGNode
from tidewheel.sdk.dependencies import DependencyMixin as DependencyMixin
from tidewheel.sdk.dependencies import DependencyMixin as _TaskMixin
TaskMixin = _TaskMixin
