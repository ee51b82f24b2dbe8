# mypy: disable-error-code="import-not-found, import-untyped, misc"
"""Airflow 1.10's own descriptions of a pod's parts, as the Kubernetes client's models."""

from collections.abc import Mapping
from typing import Any

from kubernetes.client import models

_AMOUNTS = ("memory", "cpu", "ephemeral_storage", "gpu")
_KUBERNETES_NAMES = {"ephemeral_storage": "ephemeral-storage", "gpu": "nvidia.com/gpu"}


def Volume(name: str, configs: Mapping[str, Any]) -> Any:
    attributes = {key: attribute for attribute, key in models.V1Volume.attribute_map.items()}
    return models.V1Volume(name=name, **{attributes.get(k, k): v for k, v in configs.items()})


def VolumeMount(
    name: str, mount_path: str, sub_path: str | None = None, read_only: bool | None = None
) -> Any:
    return models.V1VolumeMount(
        name=name, mount_path=mount_path, sub_path=sub_path, read_only=read_only
    )


def Port(name: str | None = None, container_port: int | None = None) -> Any:
    return models.V1ContainerPort(name=name, container_port=container_port)


def PodRuntimeInfoEnv(name: str, field_path: str) -> Any:
    field = models.V1ObjectFieldSelector(field_path=field_path)
    return models.V1EnvVar(name=name, value_from=models.V1EnvVarSource(field_ref=field))


def Resources(**amounts: Any) -> Any:
    """Takes `request_memory`, `limit_cpu` and their like."""
    sides: dict[str, dict[str, Any]] = {"request": {}, "limit": {}}
    for name, amount in amounts.items():
        side, _, what = name.partition("_")
        if side not in sides or what not in _AMOUNTS:
            raise TypeError(f"{name!r} is no pod resource, such as request_cpu or limit_memory.")
        if amount is not None:
            sides[side][_KUBERNETES_NAMES.get(what, what)] = amount
    return models.V1ResourceRequirements(requests=sides["request"], limits=sides["limit"])


def resources(_: Any, kwargs: dict[str, Any]) -> None:
    """The container's resources had the name that every operator's own have."""
    given = kwargs["resources"]
    if isinstance(given, Mapping) and any(key.startswith(("request_", "limit_")) for key in given):
        given = Resources(**given)
    if isinstance(given, models.V1ResourceRequirements):
        kwargs["resources"] = None
        kwargs.setdefault("container_resources", given)
