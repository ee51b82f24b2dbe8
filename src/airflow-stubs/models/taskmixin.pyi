# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.tasks.dependencies import DAGNode as DAGNode
from tidewheel.sdk.templating import ResolveMixin as ResolveMixin
from tidewheel.sdk.tasks.dependencies import DependencyMixin as DependencyMixin
from tidewheel.sdk.tasks.dependencies import DependencyMixin as _TaskMixin
TaskMixin = _TaskMixin
