"""How a task skips some of those that follow it."""

from collections.abc import Collection, Iterable
from typing import Any

from tidewheel.model.messages import UNCHOSEN
from tidewheel.sdk import channel, notices
from tidewheel.sdk.exceptions import AirflowException, DownstreamTasksSkipped
from tidewheel.sdk.logs import LoggingMixin
from tidewheel.sdk.runs.context import get_current_context
from tidewheel.sdk.tasks.arguments import is_generation_3
from tidewheel.sdk.tasks.operator import BaseOperator

XCOM_SKIPMIXIN_KEY = "skipmixin_key"
XCOM_SKIPMIXIN_SKIPPED = "skipped"
XCOM_SKIPMIXIN_FOLLOWED = "followed"


def record_skips(ti: Any, task_ids: Iterable[str]) -> None:
    """They take effect when the try's process ends, however it does."""
    ti.skips = sorted({*(vars(ti).get("skips") or ()), *task_ids})


def _choose(ti: Any, skipped: Collection[str], shown: dict[str, list[str]]) -> None:
    """In Airflow 3, an unmapped task that skips others ends there, and so returns nothing."""
    record_skips(ti, skipped)
    ti.xcom_push(key=XCOM_SKIPMIXIN_KEY, value=shown)
    if skipped and channel.is_connected() and ti.map_index < 0 and is_generation_3(ti.task.dag):
        raise DownstreamTasksSkipped(tasks=list(skipped))


class SkipMixin(LoggingMixin):
    def skip(self, *args: Any, tasks: Any = None, **where: Any) -> None:
        """Takes Airflow 3's `(ti, tasks)` and Airflow 2's `(dag_run, execution_date, tasks)`."""
        if tasks is None:
            tasks = args[min(len(args), 3) - 1]
        skipped = [task.task_id for task in tasks if not task.is_teardown]
        self.log.info("Skipping %s", ", ".join(sorted(skipped)) or "nothing")
        ti = where.get("ti") or next((one for one in args[:1] if hasattr(one, "task_id")), None)
        if skipped:
            _choose(ti or get_current_context()["ti"], skipped, {XCOM_SKIPMIXIN_SKIPPED: skipped})

    def skip_all_except(self, ti: Any, branch_task_ids: str | Iterable[str] | None) -> None:
        """Skip the tasks right after this one, but for those chosen and all that follow them."""
        task = ti.task
        chosen = _task_ids(task.dag, branch_task_ids)
        followed = chosen.union(
            *(task.dag.task_dict[one].get_flat_relative_ids() for one in chosen)
        )
        skipped = task.downstream_task_ids - followed
        self.log.info("Following %s", ", ".join(sorted(chosen)) or "no branch")
        self.log.info("Skipping %s", ", ".join(sorted(skipped)) or "nothing")
        if task.downstream_task_ids:
            record_skips(ti, [UNCHOSEN])
            children = sorted(task.downstream_task_ids & followed)
            _choose(ti, skipped, {XCOM_SKIPMIXIN_FOLLOWED: children})


def _task_ids(dag: Any, chosen: Any) -> set[str]:
    """A group's id stands for its first tasks."""
    if chosen is None:
        return set()
    is_several = isinstance(chosen, Iterable) and not isinstance(chosen, str)
    found: set[str] = set()
    for name in chosen if is_several else [chosen]:
        if not isinstance(name, str):
            raise AirflowException(
                f"A branch must return a task id, a list of them or None, but returned {name!r}."
            )
        if name in dag.task_group_dict:
            found.update(task.task_id for task in dag.task_group_dict[name].roots)
        elif name in dag.task_dict:
            found.add(name)
        else:
            hint = notices.suggestion(name, dag.task_dict)
            raise AirflowException(f"The branch chose {name!r}, which is not in the DAG.{hint}")
    return found


class BranchMixIn(SkipMixin):
    def do_branch(self, context: Any, branches_to_execute: Any) -> Any:
        self.skip_all_except(context["ti"], branches_to_execute)
        return branches_to_execute


class BaseBranchOperator(BaseOperator, BranchMixIn):
    def choose_branch(self, context: Any) -> Any:
        """The id of the task to follow, or several, or None."""
        raise NotImplementedError(f"{type(self).__name__} must define choose_branch().")

    def execute(self, context: Any) -> Any:
        return self.do_branch(context, self.choose_branch(context))
