# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.dag_decorator import sdk_dag as _dag
dag = _dag
from tidewheel.sdk.decorators import result as result
from tidewheel.sdk.decorators import task as task
from tidewheel.sdk.group_decorator import task_group as task_group
from tidewheel.sdk.decorators import setup as setup
from tidewheel.sdk.decorators import teardown as teardown
from tidewheel.sdk.decorators import TaskDecorator as TaskDecorator
from tidewheel.sdk.decorators import TaskDecoratorCollection as TaskDecoratorCollection
