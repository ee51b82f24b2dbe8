"""What a mapped task or group is expanded over, and the arguments of each instance."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tidewheel.model.spec import MapLength
from tidewheel.sdk.exceptions import InvalidArguments, InvalidValue
from tidewheel.sdk.tasks.xcom_arg import XComArg, as_sequence
from tidewheel.sdk.templating import Resolvable, ResolveMixin


class ExpandInput:
    value: Any

    def map_length(self) -> MapLength:
        raise NotImplementedError

    def resolve(self, context: Mapping[str, Any]) -> tuple[dict[str, Any], set[int]]:
        """This instance's arguments, and the ids of those that are data and never templates."""
        raise NotImplementedError


def _length(values: Any) -> MapLength:
    if isinstance(values, XComArg):
        return values.map_length()
    return MapLength("literal", count=len(values))


class DictOfListsExpandInput(ExpandInput):
    """`.expand(a=..., b=...)`: an instance for every combination; the last varies fastest."""

    def __init__(self, value: dict[str, Any]) -> None:
        if not value:
            raise InvalidArguments("expand() needs at least one argument to map over.")
        for name, values in value.items():
            if isinstance(values, str | bytes) or not isinstance(values, XComArg | Sequence | dict):
                raise InvalidValue(
                    f"expand() got a {type(values).__name__} for {name!r}. Give a list, a dict "
                    "or a task's output; a value that all instances share goes in partial()."
                )
        self.value = value
        self.map_length()

    def map_length(self) -> MapLength:
        parts = tuple(map(_length, self.value.values()))
        return parts[0] if len(parts) == 1 else MapLength("product", parts=parts)

    def resolve(self, context: Mapping[str, Any]) -> tuple[dict[str, Any], set[int]]:
        rest = context["ti"].map_index
        first = next(iter(self.value))
        chosen, data = {}, set()
        for name, given in reversed(self.value.items()):
            is_output = isinstance(given, XComArg)
            if name == first and is_output:  # its length is not needed, and is costly to get
                chosen[name] = given.resolve_item(context, rest)
            else:
                values = given.resolve_sequence(context) if is_output else as_sequence(given)
                rest, index = divmod(rest, len(values))
                chosen[name] = values[index]
            if is_output:
                data.add(id(chosen[name]))
        return {name: chosen[name] for name in self.value}, data


class ListOfDictsExpandInput(ExpandInput):
    """`.expand_kwargs([...])`: an instance for each dict."""

    def __init__(self, value: Any) -> None:
        is_list = isinstance(value, Sequence) and all(
            isinstance(one, XComArg | Mapping) for one in value
        )
        if not is_list and not isinstance(value, XComArg):
            raise InvalidArguments("expand_kwargs() takes a list of dicts, or a task's output.")
        self.value = value
        self.map_length()

    def map_length(self) -> MapLength:
        return _length(self.value)

    def resolve(self, context: Mapping[str, Any]) -> tuple[dict[str, Any], set[int]]:
        index = context["ti"].map_index
        if is_output := isinstance(self.value, XComArg):
            chosen = self.value.resolve_item(context, index)
        elif is_output := isinstance(chosen := self.value[index], XComArg):
            chosen = chosen.resolve(context)
        if not isinstance(chosen, Mapping) or not all(isinstance(key, str) for key in chosen):
            raise InvalidValue(f"expand_kwargs() needs dicts with string keys, but got {chosen!r}.")
        return dict(chosen), set(map(id, chosen.values())) if is_output else set()


class MappedArgument(ResolveMixin):
    """An argument of a mapped group's function: a different value in each instance."""

    def __init__(self, expand_input: ExpandInput, key: str) -> None:
        self._input = expand_input
        self._key = key

    def iter_references(self) -> Iterable[tuple[Any, str]]:
        return XComArg.iter_xcom_references(self._input.value)

    def resolve(self, context: Mapping[str, Any], **_: Any) -> Any:
        value = self._input.resolve(context)[0][self._key]
        return value.resolve(context) if isinstance(value, Resolvable) else value
