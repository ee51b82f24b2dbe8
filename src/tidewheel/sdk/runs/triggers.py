"""Triggers: what a deferred task waits for, without a process of its own."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from tidewheel.model.spec import Generation
from tidewheel.model.states import TaskState
from tidewheel.sdk import as_airflow_2, serde
from tidewheel.sdk.attributes import overridable
from tidewheel.sdk.logs import LoggingMixin
from tidewheel.sdk.templating import Templater

# The key of an event that ends its task without resuming it.
ENDS_TASK = "__end_task__"


class TriggerEvent:
    def __init__(self, payload: Any = None) -> None:
        self.payload = payload

    def __repr__(self) -> str:
        return f"TriggerEvent<{self.payload!r}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TriggerEvent) and self.payload == other.payload


class BaseTaskEndEvent(TriggerEvent):
    task_instance_state: TaskState

    def __init__(self, *, xcoms: dict[str, Any] | None = None) -> None:
        super().__init__(self.task_instance_state)
        self.xcoms = xcoms


class TaskSuccessEvent(BaseTaskEndEvent):
    task_instance_state = TaskState.SUCCESS


class TaskFailedEvent(BaseTaskEndEvent):
    task_instance_state = TaskState.FAILED


class TaskSkippedEvent(BaseTaskEndEvent):
    task_instance_state = TaskState.SKIPPED


class BaseTrigger(Templater, LoggingMixin):
    # These are set just before it runs.
    task_instance: Any = None
    trigger_id: int | None = None
    timeout_after: datetime | None = None
    task_id: str | None  # no default here, which a dataclass would take for its own field's

    triggerer_job_id: int | None = None
    queue: str | None = None
    trigger_queue_inherited_from_task = True
    task: Any = overridable(lambda trigger: getattr(trigger.task_instance, "task", None))

    def __init__(self, **kwargs: Any) -> None:
        super().__init__()
        vars(self).setdefault("task_id", None)

    def render_template_fields(self, context: Any, jinja_env: Any = None) -> None:
        self._do_render_template_fields(self, self.template_fields, context, jinja_env, set())

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """The dotted name of the class, and the arguments that make this trigger again."""
        raise NotImplementedError(f"{type(self).__name__} must define serialize().")

    def run(self) -> AsyncIterator[TriggerEvent]:
        raise NotImplementedError(f"{type(self).__name__} must define `async def run()`.")

    async def cleanup(self) -> None:
        """Runs when the wait is over, however it ended."""

    async def on_kill(self) -> None:
        """Runs when its task is cleared or marked, to end the job that it was waiting for."""

    @staticmethod
    def repr(classpath: str, kwargs: dict[str, Any]) -> str:
        return f"<{classpath} {', '.join(f'{name}={value}' for name, value in kwargs.items())}>"

    def __repr__(self) -> str:
        return self.repr(*self.serialize())


class BaseEventTrigger(BaseTrigger):
    trigger_queue_inherited_from_task = False
    asset_state_store = None

    def __init__(self, *, queue: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if queue is not None:
            self.queue = queue

    def shared_stream_key(self) -> Any:
        """Each trigger polls for itself here, whatever this gives."""


@dataclass
class StartTriggerArgs:
    trigger_cls: str
    next_method: str
    trigger_kwargs: dict[str, Any] | None = None
    next_kwargs: dict[str, Any] | None = None
    timeout: timedelta | None = None


def dump_deferred(value: Any, generation: Generation) -> str:
    """What passes between a task and its trigger."""
    return serde.dumps(as_airflow_2.deferred(value) if generation == 2 else value).decode()
