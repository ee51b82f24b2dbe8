# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.dag_decorator import dag as dag
from tidewheel.sdk.decorators import task as task
from tidewheel.sdk.group_decorator import task_group as task_group
from tidewheel.sdk.decorators import setup as setup
from tidewheel.sdk.decorators import teardown as teardown
from tidewheel.sdk.decorators import TaskDecorator as TaskDecorator
from tidewheel.sdk.decorators import TaskDecoratorCollection as TaskDecoratorCollection
