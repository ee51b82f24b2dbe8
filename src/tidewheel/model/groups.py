"""Which tasks a task group holds."""

from tidewheel.model.spec import DagSpec, TaskSpec


def tasks_in_group(spec: DagSpec, group_id: str) -> list[TaskSpec]:
    """Those of the groups inside it too."""
    groups = {group_id}
    while inner := {each.group_id for each in spec.groups if each.parent_id in groups} - groups:
        groups |= inner
    return [task for task in spec.tasks if task.group_id in groups]
