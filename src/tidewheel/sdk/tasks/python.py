"""The operator that calls a Python function."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from tidewheel.masking import mask_by_name
from tidewheel.sdk.attributes import overridable
from tidewheel.sdk.exceptions import InvalidArguments
from tidewheel.sdk.runtime.masking import masked_start
from tidewheel.sdk.tasks.arguments import is_generation_3
from tidewheel.sdk.tasks.callables import determine_kwargs, finish, is_async_callable, parameters_of
from tidewheel.sdk.tasks.operator import BaseOperator

_LONGEST_LOGGED = 2**16


class PythonOperator(BaseOperator):
    template_fields: Sequence[str] = ("templates_dict", "op_args", "op_kwargs")
    template_fields_renderers = {"templates_dict": "json", "op_args": "py", "op_kwargs": "py"}  # noqa: RUF012
    ui_color = BLUE = "#ffefeb"
    is_async: bool = overridable(lambda task: is_async_callable(task.python_callable))
    shallow_copy_attrs: Sequence[str] = ("python_callable", "op_kwargs")

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        op_args: Collection[Any] | None = None,
        op_kwargs: Mapping[str, Any] | None = None,
        templates_dict: dict[str, Any] | None = None,
        templates_exts: Sequence[str] | None = None,
        show_return_value_in_logs: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not callable(python_callable):
            raise InvalidArguments(
                f"python_callable of {self.task_id!r} is {python_callable!r}. "
                "Give the function itself, without calling it."
            )
        self.python_callable = python_callable
        self.op_args = op_args or ()
        self.op_kwargs = op_kwargs or {}
        self.templates_dict = templates_dict
        self.show_return_value_in_logs = show_return_value_in_logs
        if templates_exts:
            self.template_ext = templates_exts

    def execute(self, context: Any) -> Any:
        context["templates_dict"] = self.templates_dict
        offered = context.copy()
        if is_generation_3(self._dag) and "conf" in parameters_of(self.python_callable).names:
            offered.pop("conf", None)  # in Airflow 3 it is a parameter name like any other
        if self.op_kwargs:
            offered.update(self.op_kwargs)
            # Callbacks and `get_current_context` see them too, but keep the context's own keys.
            context.update({k: v for k, v in self.op_kwargs.items() if k not in context})
        self.op_kwargs = self.determine_kwargs(offered)
        result = self.execute_callable()
        if result is not None and self.show_return_value_in_logs:
            with suppress(Exception):  # its `__str__` is no reason to fail
                self.log.info("Done. Returned value was: %s", _shortened(str(mask_by_name(result))))
        return result

    def determine_kwargs(self, context: Mapping[str, Any]) -> Mapping[str, Any]:
        return determine_kwargs(self.python_callable, self.op_args, context)

    def execute_callable(self) -> Any:
        return finish(self.python_callable(*self.op_args, **self.op_kwargs))


def _shortened(text: str) -> str:
    if len(text) <= _LONGEST_LOGGED:
        return text
    whole_words = masked_start(text, _LONGEST_LOGGED).rsplit(" ", 1)[0]
    return f"{whole_words} ... {len(text):,} characters in all"
