"""`@task.branch`, `@task.short_circuit`, `@task.bash` and `@task.sensor`."""

from collections.abc import Callable, Sequence
from typing import Any

from tidewheel.sdk import shell_safety
from tidewheel.sdk.markers import SET_DURING_EXECUTION
from tidewheel.sdk.standard.bash import BashOperator
from tidewheel.sdk.standard.branching import BranchPythonOperator, ShortCircuitOperator
from tidewheel.sdk.standard.code_sensors import PythonSensor
from tidewheel.sdk.tasks.callables import call_with_context
from tidewheel.sdk.tasks.decorators import (
    DecoratedOperator,
    PythonDecoratedOperator,
    get_unique_task_id,
    task_decorator_factory,
)


def decorator_for(operator_class: type[Any], **fixed: Any) -> Callable[..., Any]:
    def decorate(python_callable: Callable[..., Any] | None = None, **kwargs: Any) -> Any:
        return task_decorator_factory(
            python_callable, decorated_operator_class=operator_class, **kwargs | fixed
        )

    return decorate


class _BranchPythonDecoratedOperator(PythonDecoratedOperator, BranchPythonOperator):
    custom_operator_name = "@task.branch"


class _ShortCircuitDecoratedOperator(PythonDecoratedOperator, ShortCircuitOperator):
    custom_operator_name = "@task.short_circuit"


class _BashDecoratedOperator(DecoratedOperator, BashOperator):
    """Runs the command that its function returns, after rendering it."""

    custom_operator_name = "@task.bash"
    template_fields: Sequence[str] = ("op_args", "op_kwargs", *BashOperator.template_fields)
    overwrite_rtif_after_execution = True

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(bash_command=SET_DURING_EXECUTION, **kwargs)
        if self.output_processor is str:  # a line of text has no keys, so Airflow 2 ignores this
            self.multiple_outputs = False

    def execute(self, context: Any) -> Any:
        command = call_with_context(self.python_callable, self.op_args, context, self.op_kwargs)
        if not (isinstance(command, str) and command.strip()):
            raise TypeError(f"A @task.bash function must return a command, not {command!r}.")
        values = shell_safety.guarded_values(self, context)
        shell_safety.check_not_template(command, values)
        self.bash_command = command
        self._do_render_template_fields(self, ["bash_command"], context, None, set())
        code = getattr(self.python_callable, "__code__", None)
        literals = [one for one in getattr(code, "co_consts", ()) if isinstance(one, str)]
        shell_safety.check_built(self.bash_command, values, literals)
        return super().execute(context)


class DecoratedSensorOperator(PythonSensor):
    custom_operator_name = "@task.sensor"
    template_fields: Sequence[str] = ("op_args", "op_kwargs")

    def __init__(self, *, task_id: str, **kwargs: Any) -> None:
        unique_id = get_unique_task_id(task_id, kwargs.get("dag"), kwargs.get("task_group"))
        super().__init__(task_id=unique_id, **kwargs)


branch_task = decorator_for(_BranchPythonDecoratedOperator)
short_circuit_task = decorator_for(_ShortCircuitDecoratedOperator)
bash_task = decorator_for(_BashDecoratedOperator)
sensor_task = decorator_for(DecoratedSensorOperator, multiple_outputs=False)
