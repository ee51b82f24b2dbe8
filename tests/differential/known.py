"""The differences that docs/compatibility.md lists, each recognised by its own signs.

A confined one is taken out of the step, and all else is still compared. A lasting one changes what
follows, so it ends the comparison of its case.
"""

from ast import literal_eval
from itertools import pairwise

from tests.differential import source
from tests.differential.steps import ABSENT, task_of

CONFINED, LASTING, AT_LOADING = [], [], []


def confined(rule):
    CONFINED.append(rule)
    return rule


def lasting(rule):
    LASTING.append(rule)
    return rule


def at_loading(rule):
    AT_LOADING.append(rule)
    return rule


def _map_inputs(step, task_id):
    task, group = step.task(task_id), step.dag.get("group", {})
    return [group["over"]] if "in_group" in task and "over" in group else task.get("expand", ())


def _executed(seen):
    return {entry["task"] for entry in seen["ledger"] if "try" in entry}


def _existed(step, name):
    return any(name in each.theirs["states"] for each in step.of_same_run())


def _take_our_run_state(step, state):
    if is_taken := step.ours["run"] == state != step.theirs["run"]:
        step.theirs["run"] = state
    return is_taken


# What varies in Airflow itself, or is only its way of storing


@lasting
def two_conditions_disagree(step):
    """One would skip the task and another would fail it. Which wins varies between processes, or
    follows the order of the database's rows if both are tasks that it maps over."""
    contested, ids = step.theirs.get("contested", ()), source.task_ids(step.dag)

    def inputs_disagree(task_id):
        sources = (name for each in _map_inputs(step, task_id) for name in each.get("of", ()))
        states = {step.theirs["states"].get(ids.get(name)) for name in sources}
        return states >= {"skipped", "upstream_failed"}

    return any(
        task_of(name) in contested or inputs_disagree(task_of(name))
        for name, *states in step.origins()
        if {"skipped", "upstream_failed"} & set(states)
    )


@lasting
def started_task_is_judged_again(step):
    """A scheduled or running one, by any pass of the scheduler that finds nothing else to do."""
    return "overruled" in step.theirs


@confined
def arguments_stored_as_one_text(step):
    """Airflow 2 shows a function's arguments so if one is not JSON. The ledger has them anyway."""
    theirs, ours = step.theirs["rendered"], step.ours["rendered"]
    tasks = {name: step.task(task_of(name)) for name in ours.keys() - theirs.keys()}
    functions = ("function", "python", "branch", "short_circuit")
    found = [
        name
        for name, task in tasks.items()
        if task["kind"] in functions and task.keys() & {"argument", "expand", "takes_item"}
    ]
    return step.version == 2 and [ours.pop(name) for name in found]


@confined
def order_of_a_pull_from_any_task(step):
    """Airflow 2 sorts it by map index alone, and leaves the rest to the database."""
    found = False
    for theirs, ours in zip(step.theirs["ledger"], step.ours["ledger"], strict=False):
        for n, pull in enumerate(step.task(task_of(theirs["task"])).get("pulls", ())):
            key = f"pull {n}"
            differs = (
                step.version == 2 and "task_ids" not in pull and theirs.get(key) != ours.get(key)
            )
            if differs and _items(theirs.get(key)) == _items(ours.get(key)) is not None:
                theirs[key], found = ours[key], True
    return found


def _items(text):
    return sorted(map(repr, literal_eval(text))) if text and text.startswith("[") else None


# Departures


@confined
def fail_fast_run_succeeds(step):
    """Airflow skips the last tasks because of a failure, and then counts that as a success."""
    has_failed = any(
        "failed" in each.ours["states"].values() for each in [step, *step.of_same_run()]
    )
    return "fail_fast" in step.dag and has_failed and _take_our_run_state(step, "failed")


@confined
def cleared_task_keeps_values(step):
    """In Airflow 2, until it runs again, and for good if it does not."""
    theirs, before = step.theirs["xcoms"], step.of_same_run()
    executed = _executed(step.ours)

    def is_stale(key):
        name = key.partition(" ")[0]
        if any(key in each.stale for each in before[-1:]):
            return name not in executed
        is_old = any(each.ours["xcoms"].get(key) == theirs[key] for each in before)
        states = {seen["states"].get(name) for seen in (step.theirs, step.ours)}
        return is_old and name not in executed and states != {"success"}

    if step.version == 2:
        step.stale = set(filter(is_stale, theirs.keys() - step.ours["xcoms"].keys()))
    return [theirs.pop(key) for key in step.stale]


@lasting
def stale_value_is_read(step):
    """By a task that asks for it, or by the scheduler if it is a branch's choice."""
    stale = {key for each in [step, *step.earlier] for key in each.stale}
    choosers = {task_of(key) for key in stale if key.endswith(" skipmixin_key")}
    if any(choosers.intersection(step.parents(task_of(name))) for name, *_ in step.origins()):
        return True
    theirs, ours = step.first_entries()
    if not stale or theirs.get("try", 0) != ours.get("try") or theirs["task"] != ours["task"]:
        return False
    reader = step.task(task_of(theirs["task"]))
    asked = [reader.get("argument"), reader.get("template"), reader.get("pulls")]
    asked.append(_map_inputs(step, task_of(theirs["task"])))
    names = {task_of(key).removeprefix("group.") for key in stale}
    asks_any = any("task_ids" not in pull for pull in reader.get("pulls", ()))
    return asks_any or any(repr(name) in repr(asked) for name in names)


@lasting
def old_choice_of_a_mapped_task_is_read(step):
    """Airflow 2 applies a cleared instance's old choice as soon as any other instance has ended."""
    before = step.of_same_run()[-1:]

    def was_skipped_by(parent, name):
        task_id, _, index = name.partition("[")
        chooser = f"{parent}[{index}"
        choice = before[0].theirs["xcoms"].get(f"{chooser} skipmixin_key", {})
        was_skipped = task_id in choice.get("skipped", ()) or (
            task_id not in choice.get("followed", [task_id])
        )
        return was_skipped and chooser in _executed(step.ours)

    return (step.version == 2 and before) and any(
        theirs == "skipped" and was_skipped_by(parent, name)
        for name, theirs, _ in step.origins()
        for parent in step.parents(task_of(name))
    )


@lasting
def queued_task_refuses_to_start(step):
    """Its upstream changed while it waited. Airflow 2 leaves it queued, and then fails it."""
    is_refused = step.theirs.get("stopped") == "a queued task refused to start"
    return is_refused and not step.first_entries()[0]


@lasting
def skip_misses_a_mapped_task(step):
    """In Airflow 2, one that has expanded. In Airflow 3, any, if a mapped decorator chose."""

    def is_missed(parent, name):
        task, chose_unmapped = step.task(parent), parent in step.ours["states"]
        if task["kind"] not in ("branch", "short_circuit"):
            return False
        if step.version == 2:
            return "[" in name and chose_unmapped
        return "expand" in task and ("[" in name or chose_unmapped)  # before an edit mapped it

    return any(
        ours == "skipped" and is_missed(parent, name)
        for name, _, ours in step.origins()
        for parent in step.parents(task_of(name))
    )


@lasting
def marking_restructures_a_run(step):
    """Airflow 2 gives a finished run the file's new tasks, and never runs them."""
    is_edited = any("dag" in each.action for each in step.earlier[1:])
    changed = any(theirs in (None, "removed") for _, theirs, _ in step.origins())
    return step.version == 2 and step.action["do"].startswith("mark") and is_edited and changed


# Airflow's bugs


@at_loading
def group_without_work_is_taken_for_a_cycle(step):
    """Airflow 3 refuses a DAG in which a task follows a group of only setups and teardowns."""
    tasks = step.dag["tasks"]
    is_followed = any("group" in task.get("after", ()) for task in tasks)
    has_work = any("in_group" in task and "role" not in task for task in tasks)
    return step.version == 3 and step.ours.get("loads") and is_followed and not has_work


@confined
def skipped_task_calls_on_success(step):
    ledger = step.theirs["ledger"]
    extra = [
        after
        for before, after in pairwise(ledger)
        if (before.get("callback"), after.get("callback")) == ("skipped", "success")
    ]
    step.theirs["ledger"] = [entry for entry in ledger if not any(entry is one for one in extra)]
    return extra


@confined
def mapped_teardown_cannot_fail_the_run(step):
    """Its `on_failure_fail_dagrun` is lost."""
    states = step.ours["states"]
    tasks = [step.task(task_of(name)) for name in states if "failed" in str(states[name])]
    is_cause = any(task.get("role") == "deciding_teardown" and "expand" in task for task in tasks)
    return is_cause and _take_our_run_state(step, "failed")


@confined
def run_with_a_teardown_ignores_a_mark(step):
    """In Airflow 2, marking such a run a success changes its tasks and not the run."""
    actions = [each.action for each in [step, *step.of_same_run()]]
    is_marked = any((each["do"], each.get("state")) == ("mark_run", "success") for each in actions)
    has_teardown = any("teardown" in task.get("role", "") for task in step.dag["tasks"])
    return step.version == 2 and is_marked and has_teardown and _take_our_run_state(step, "success")


@lasting
def fail_stop_crashes_on_a_removed_task(step):
    is_crash = step.theirs.get("stopped") == "a try ended without a state"
    return is_crash and "fail_fast" in step.dag and "removed" in step.theirs["states"].values()


@lasting
def fail_stop_skips_behind_a_removed_instance(step):
    """In Airflow 2 a task waits behind it for good, and another's failure then skips them both."""
    return (step.version == 2 and "fail_fast" in step.dag) and any(
        (theirs, ours) == ("skipped", "removed")
        and "[" in name
        and "failed" in step.theirs["states"].values()
        and task_of(name) in step.parents(task_of(step.first_entries()[1].get("task", "")))
        for name, theirs, ours in step.origins()
    )


@lasting
def run_ends_with_tasks_unfinished(step):
    """A deadlock behind removed instances, or instances created in the run's last moment."""
    left = {theirs for _, theirs, _ in step.origins()}
    return "stopped" not in step.theirs and left & {None, "scheduled"}


@confined
def task_in_the_file_is_removed(step):
    """Airflow 2 does so to a task that maps over an empty list, whenever another is marked."""
    theirs, ours = step.theirs["states"], step.ours["states"]
    executed = {entry["task"] for entry in step.ours["ledger"]}
    step.removed = [
        name
        for name, state in theirs.items()
        if state == "removed" != ours.get(name, "removed")
        and step.task(name)
        and name not in executed
    ]
    theirs |= {name: ours[name] for name in step.removed}
    return step.removed


@lasting
def task_in_the_file_is_removed_and_missed(step):
    if step.removed and [each[0] for each in step.differences()] == ["run"]:
        return True
    shrunk = {task_of(name) for name, state in step.ours["states"].items() if state == "removed"}

    def is_wanted(name):
        """An index is, if we ran it, or if Airflow mistook it for surplus: because a parent's
        was, or because Airflow 2 checked the run at a moment when the length was unknown."""
        is_checked = step.version == 2 and (
            step.action["do"] == "mark" or "dag" in step.earlier[-1].action
        )
        if is_checked and any("of" in each for each in _map_inputs(step, task_of(name))):
            return True
        follows_shrunk = shrunk.intersection(step.parents(task_of(name)))
        return "[" not in name or name in _executed(step.ours) or follows_shrunk

    return any(
        (theirs == "removed" and step.task(task_of(name)) and is_wanted(name))
        or not step.ancestors(task_of(name)).isdisjoint(step.removed)
        for name, theirs, ours in step.origins()
    )


@lasting
def surplus_instance_runs(step):
    """One past the end of a list that has shrunk, or one of a task that is no longer mapped."""
    first = step.first_entries()[0].get("task", "")

    def has_run(name, state):
        is_empty = step.task(task_of(name)).get("kind") == "empty"  # it writes no ledger
        return (
            state == "failed" or name in _executed(step.theirs) or (is_empty and state == "success")
        )

    return ("[" in first and not _map_inputs(step, task_of(first))) or any(
        "[" in name
        and ours in ("removed", ABSENT)
        and has_run(name, theirs)
        and _existed(step, name)
        for name, theirs, ours in step.origins()
    )


@lasting
def added_instance_runs_unchecked(step):
    """When a list has grown, the new instances of a group start without a look at upstream."""
    name = step.first_entries()[0].get("task", "")
    has_grown = _existed(step, f"{task_of(name)}[0]") and not _existed(step, name)
    return has_grown and "in_group" in step.task(task_of(name))


@lasting
def min_one_success_skips_in_a_mapped_group(step):
    """Airflow 2 skips the task before its parents in the group have run."""
    tasks = [step.task(task_of(name)) for name, theirs, _ in step.origins() if theirs == "skipped"]
    return step.version == 2 and any(
        "in_group" in task and task.get("rule") == "none_failed_min_one_success" for task in tasks
    )


@lasting
def concat_in_a_product_is_miscounted(step):
    """Airflow 3 gives its instances the wrong items, or none."""
    names = [entry.get("task", "") for entry in step.first_entries()]
    products = [inputs for name in names if len(inputs := _map_inputs(step, task_of(name))) > 1]
    return step.version == 3 and any(
        each.get("how") == "concat" for one in products for each in one
    )


@lasting
def teardown_overtakes_its_work(step):
    theirs, ours = (task_of(entry.get("task", "")) for entry in step.first_entries())
    later = {task_of(entry["task"]) for entry in step.theirs["ledger"]}
    is_teardown = "teardown" in step.task(theirs).get("role", "")
    return step.version == 2 and is_teardown and ours != theirs and later & step.ancestors(theirs)


@lasting
def dict_is_indexed_by_position(step):
    """`.map()` and `.zip()` accept a dict, and then look up 0, 1, 2 in it."""
    ids = source.task_ids(step.dag)
    for name in (step.first_entries()[0].get("task", ""), *(name for name, *_ in step.origins())):
        task = step.task(task_of(name))
        for each in _map_inputs(step, task_of(name)):
            values = [
                step.ours["xcoms"].get(f"{ids.get(one)} return_value") for one in each.get("of", ())
            ]
            is_indexed = "as_kwargs" in task or each.get("how") not in (None, "whole", "concat")
            if is_indexed and any(isinstance(value, dict) for value in values):
                return True
    return False
