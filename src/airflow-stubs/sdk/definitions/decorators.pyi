# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.dags.decorator import dag as dag
from tidewheel.sdk.tasks.decorators import result as result
from tidewheel.sdk.tasks.decorators import task as task
from tidewheel.sdk.tasks.group_decorator import task_group as task_group
from tidewheel.sdk.tasks.decorators import setup as setup
from tidewheel.sdk.tasks.decorators import teardown as teardown
from tidewheel.sdk.tasks.decorators import TaskDecorator as TaskDecorator
from tidewheel.sdk.tasks.decorators import TaskDecoratorCollection as TaskDecoratorCollection
from tidewheel.sdk.tasks.decorators import setup as _setup_task
setup_task = _setup_task
from tidewheel.sdk.tasks.decorators import teardown as _teardown_task
teardown_task = _teardown_task
