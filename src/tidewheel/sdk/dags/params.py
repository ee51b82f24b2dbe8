"""A DAG's parameters: their defaults, their schemas, and their values in one run."""

from __future__ import annotations

import copy
from collections.abc import ItemsView, Iterator, Mapping, MutableMapping, ValuesView
from typing import TYPE_CHECKING, Any

from tidewheel import settings
from tidewheel.model.params import BadSchema, problem_with, schema_for_default
from tidewheel.model.spec import Generation
from tidewheel.sdk.exceptions import ParamValidationError
from tidewheel.sdk.markers import NOTSET
from tidewheel.sdk.templating import Resolvable

if TYPE_CHECKING:
    from tidewheel.sdk.dags.dag import DAG


class Param:
    """A default value and a JSON Schema, whose keywords are given as arguments."""

    def __init__(
        self,
        default: Any = NOTSET,
        description: str | None = None,
        source: Any = None,
        **kwargs: Any,
    ) -> None:
        self.value = default
        self.description = description
        self.source = source
        self.schema: dict[str, Any] = kwargs.get("schema", kwargs)

    @property
    def has_value(self) -> bool:
        return self.value is not NOTSET and self.value is not None

    def resolve(self, value: Any = NOTSET, suppress_exception: bool = False) -> Any:
        """Check `value`, or else the default, against the schema, and keep it."""
        value = self.value if value is NOTSET else value
        if problem := _problem_with(value, self.schema):
            if suppress_exception:
                return None
            raise ParamValidationError(problem)
        self.value = value
        return value

    def dump(self) -> dict[str, Any]:
        value = None if self.value is NOTSET else self.value
        return {"value": value, "description": self.description, "schema": self.schema}

    serialize = dump


def _problem_with(value: Any, schema: dict[str, Any]) -> str | None:
    if value is NOTSET:
        return "it has no default, and no value was given"
    try:
        return problem_with(value, schema)
    except BadSchema as error:
        return f"its schema is not valid JSON Schema: {error}"


class ParamsDict(MutableMapping[str, Any]):
    """Looking up a name gives its value; `items()` and `values()` give `Param` objects."""

    generation: Generation | None = None  # that of the DAG that has them

    def __init__(
        self, dict_obj: Mapping[str, Any] | None = None, suppress_exception: bool = False
    ) -> None:
        self._params: dict[str, Param] = {
            name: given if isinstance(given, Param) else Param(given)
            for name, given in (dict_obj or {}).items()
        }
        self.suppress_exception = suppress_exception

    def _as_checked(self, param: Param, value: Any = NOTSET) -> Param:
        schema = schema_for_default(param.schema, self.generation)
        if schema is not param.schema and (value is NOTSET or value == param.value):
            return Param(param.value, schema=schema)
        return param

    def _resolve(self, name: str, param: Param, value: Any = NOTSET) -> Any:
        try:
            return self._as_checked(param, value).resolve(value, self.suppress_exception)
        except ParamValidationError as error:
            raise ParamValidationError(f"Invalid input for param {name}: {error}") from None

    def __getitem__(self, name: str) -> Any:
        return self._resolve(name, self._params[name])

    def __setitem__(self, name: str, value: Any) -> None:
        if isinstance(value, Param):
            self._params[name] = value
        else:
            param = copy.copy(self._params.get(name)) or Param()
            self._resolve(name, param, value)
            self._params[name] = param

    def __delitem__(self, name: str) -> None:
        del self._params[name]

    def __contains__(self, name: object) -> bool:
        return name in self._params

    def __iter__(self) -> Iterator[str]:
        return iter(self._params)

    def __len__(self) -> int:
        return len(self._params)

    def __eq__(self, other: object) -> bool:
        return self.dump() == (other.dump() if isinstance(other, ParamsDict) else other)

    def __repr__(self) -> str:
        return repr(self.dump())

    def items(self) -> ItemsView[str, Any]:
        return self._params.items()

    def values(self) -> ValuesView[Any]:
        return self._params.values()

    def update(self, other: Any = (), /, **kwargs: Any) -> None:
        super().update(other._params if isinstance(other, ParamsDict) else other, **kwargs)

    def copy(self) -> ParamsDict:
        made = ParamsDict(self._params, self.suppress_exception)
        made.generation = self.generation
        return made

    __copy__ = copy

    def get_param(self, key: str) -> Param:
        return self._params[key]

    def dump(self) -> dict[str, Any]:
        return {
            name: self._as_checked(param).resolve(suppress_exception=True)
            for name, param in self.items()
        }

    def validate(self) -> dict[str, Any]:
        return {name: self[name] for name in self}


def process_params(
    dag: DAG | None, task: Any, conf: Mapping[str, Any] | None, suppress_exception: bool = False
) -> dict[str, Any]:
    """The `params` of one try."""
    declared = ParamsDict(dag.params if dag else None, suppress_exception)
    declared.generation = dag.tidewheel.generation if dag else None
    # The DAG's defaults were checked at its parse or trigger, which spares a try jsonschema.
    checked = [(one.value, one.schema) for one in declared.values() if one.schema]
    if task is not None:
        declared.update(ParamsDict(task.params))
    if conf and settings.current().dag_run_conf_overrides_params:
        declared.update(conf)

    def is_checked(param: Param) -> bool:
        return param.value is not NOTSET and (
            not param.schema or (param.value, param.schema) in checked
        )

    return {
        name: one.value if is_checked(one) else declared[name] for name, one in declared.items()
    }


class DagParam(Resolvable):
    """An argument of a `@dag` function: the run's value for it, or else its default."""

    def __init__(self, current_dag: DAG, name: str, default: Any = NOTSET) -> None:
        if default is not NOTSET:
            current_dag.params[name] = default
        self._name = name

    def resolve(self, context: Mapping[str, Any], **_: Any) -> Any:
        conf = getattr(context.get("dag_run"), "conf", None) or {}
        if self._name in conf:
            return conf[self._name]
        if self._name in context["params"]:
            return context["params"][self._name]
        raise ParamValidationError(f"The run has no value for {self._name!r}; give it in conf.")
