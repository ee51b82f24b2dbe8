"""Deciding a task before each of its processes: it runs, is skipped, cannot run, or waits."""

from collections.abc import Iterable

from tidewheel.model.reasons import Reason, some
from tidewheel.model.records import UNMAPPED
from tidewheel.model.states import FAILED_TASK_STATES, TaskState, TriggerRule
from tidewheel.planner.live import LiveTask, Node
from tidewheel.planner.state import State
from tidewheel.planner.tasks import mapping, past, rules, skips, transitions, waiting
from tidewheel.planner.tasks.rules import FAIL, RUN, SKIP, Tally, Verdict

_CULPRITS_NAMED = 3


def decide(state: State, node: Node, index: int | None) -> None:
    """Decide one instance, or with None all that are undecided."""
    run = node.run
    is_current = run.nodes.get(node.spec.task_id) is node
    if not (node.undecided and node.is_selected and is_current) or run.turn is None:
        return
    if UNMAPPED in node.undecided and any(UNMAPPED not in p.instances for p in _paired(node)):
        mapping.expand(state, node)  # its group has expanded, so each index goes its own way
        return

    shared = None if node.spec.mapped_group else _verdict(node, UNMAPPED)
    may_be_skipped = node.spec.task_id in run.skippers
    if not node.spec.mapped_group and shared is None and index is None and not may_be_skipped:
        return
    for each in list(node.undecided) if index is None else (index,):
        if task := node.undecided.get(each):
            _apply(state, task, _verdict(node, each) if node.spec.mapped_group else shared)


def may_start(state: State, task: LiveTask) -> bool:
    """A last look for a scheduled task, since upstream may have been cleared or marked meanwhile.

    Airflow 3 does not wait for an upstream task that is only running again.
    """
    verdict = _verdict(task.node, task.record.map_index)
    if verdict is RUN or (verdict is None and task.node.run.dag.spec.generation == 3):
        return True
    task.ticket = None
    task.node.undecided[task.record.map_index] = task
    state.nodes_to_decide.append((task.node, task.record.map_index))
    return False


def _paired(node: Node) -> list[Node]:
    """Its parents in the same mapped group."""
    if not node.spec.mapped_group:
        return []
    parents = _nodes(node, node.spec.upstream)
    return [parent for parent in parents if transitions.share_mapped_group(node, parent)]


def _nodes(node: Node, task_ids: Iterable[str]) -> list[Node]:
    return [other for task_id in task_ids if (other := node.run.nodes[task_id]).is_selected]


def _seen_from(node: Node, index: int, other: Node) -> Tally:
    """The instances of `other` that matter to one instance of `node`."""
    if transitions.share_mapped_group(node, other) and index in other.instances:
        tally = rules.new_tally()
        tally[rules.bucket(other.instances[index].record.state)] = 1
        return tally
    return other.own


def _tally(node: Node, index: int, others: Iterable[Node]) -> Tally:
    return rules.combined(_seen_from(node, index, other) for other in others)


def _verdict(node: Node, index: int) -> Verdict:
    spec, upstream = node.spec, node.upstream
    if spec.trigger_rule is TriggerRule.ALWAYS:
        return RUN
    if paired := _paired(node):
        upstream = rules.combined([upstream, _tally(node, index, paired)])
    verdict = rules.verdict(spec.trigger_rule, upstream)

    if verdict is RUN and spec.trigger_rule is TriggerRule.ALL_DONE_SETUP_SUCCESS:
        setups = (parent for parent in _nodes(node, spec.upstream) if parent.spec.is_setup)
        verdict = rules.verdict(TriggerRule.ONE_SUCCESS, _tally(node, index, setups))

    if verdict is None and spec.is_teardown:
        return None
    if gates := node.run.graph.gates.get(spec.task_id):
        rule = TriggerRule.ALL_DONE if spec.is_teardown else TriggerRule.ALL_SUCCESS
        gate = rules.verdict(rule, _tally(node, index, _nodes(node, gates)))
        if gate in (FAIL, SKIP) or verdict is RUN:
            return gate
    return verdict


def _apply(state: State, task: LiveTask, verdict: Verdict) -> None:
    node, record = task.node, task.record
    is_retry = record.state is TaskState.UP_FOR_RETRY
    if record.wake_at and is_retry and node.run.dag.spec.generation == 3:
        return  # Airflow 3 looks only once the delay is over
    skipper = skips.skipper_of(task)
    if skipper or verdict is SKIP:
        if node.spec.wait_for_past_depends_before_skipping and not past.allows(state, task):
            return
        if skipper:
            transitions.conclude(state, task, TaskState.SKIPPED, Reason.SKIPPED_BY, skipper)
            return
    if verdict and verdict is not RUN:
        transitions.conclude(state, task, verdict, Reason.TRIGGER_RULE, _culprits(task, verdict))
    elif record.wake_at:
        return
    elif verdict is RUN:
        _let_run(state, task)
    elif record.state:
        state.hold_task(task, Reason.UPSTREAM)


def _culprits(task: LiveTask, verdict: TaskState) -> str:
    """The upstream tasks that explain a verdict, such as "extract (failed)"."""
    node = task.node
    telling = FAILED_TASK_STATES if verdict is FAIL else {TaskState.SKIPPED}
    others = _nodes(node, (*node.spec.upstream, *node.run.graph.gates.get(node.spec.task_id, ())))
    finished = sorted(
        (other.spec.task_id, each)
        for other in others
        for each, count in _seen_from(node, task.record.map_index, other).items()
        if each and count
    )
    found = [pair for pair in finished if pair[1] in telling] or finished
    return some([f"{task_id} ({each})" for task_id, each in found], _CULPRITS_NAMED)


def _let_run(state: State, task: LiveTask) -> None:
    node, lane = task.node, task.node.run.lane
    backfill = lane.backfill if lane else None
    if (backfill and backfill.request.mark_success) or node.spec.task_id in (
        state.config.mark_success
    ):
        transitions.conclude(state, task, TaskState.SUCCESS, Reason.MARKED, "request")
        return
    if node.spec.map_length and not (
        mapping.expand(state, node) and node.undecided.get(task.record.map_index) is task
    ):
        return
    if not past.allows(state, task):
        return
    if node.spec.is_empty:
        task.record.try_number += 1
        transitions.conclude(state, task, TaskState.SUCCESS)
    else:
        waiting.schedule(state, task)
