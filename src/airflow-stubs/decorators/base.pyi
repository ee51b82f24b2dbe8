# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.decorators import DecoratedOperator as DecoratedOperator
from tidewheel.sdk.decorators import Task as Task
from tidewheel.sdk.decorators import TaskDecorator as TaskDecorator
from tidewheel.sdk.decorators import task_decorator_factory as task_decorator_factory
from tidewheel.sdk.decorators import get_unique_task_id as get_unique_task_id
from tidewheel.sdk.callables import is_async_callable as is_async_callable
from tidewheel.sdk.callables import determine_kwargs as determine_kwargs
from tidewheel.sdk.callables import KeywordParameters as KeywordParameters
from tidewheel.sdk.decorators import DecoratedMappedOperator as DecoratedMappedOperator
