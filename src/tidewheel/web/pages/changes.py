"""Changing task instances: clearing and marking with a preview, notes, and answering questions."""

from fastapi import Response

from tidewheel.model.accounts import Role
from tidewheel.model.groups import tasks_in_group
from tidewheel.model.listing import TaskChoice
from tidewheel.model.records import UNMAPPED, Run, TaskKey
from tidewheel.model.states import TaskState
from tidewheel.service import clearing, dags, runs, tasks, words
from tidewheel.web.gate import Router, allow
from tidewheel.web.pages.forms import Asked, Fields, Posted, changed_params, done, one_of
from tidewheel.web.pages.rendering import CurrentVisit, Visit

router = Router()


def _task_key(form: Fields) -> TaskKey | None:
    map_index = form.number("map_index")
    task_id = form.text("task_id")
    return (task_id, UNMAPPED if map_index is None else map_index) if task_id else None


def _run(visit: Visit, dag_id: str, form: Fields) -> Run:
    return runs.get_run(visit.store, dag_id, form.raw("dag_run_id"))


def _choose(visit: Visit, dag_id: str, form: Fields) -> clearing.Chosen:
    key = _task_key(form)
    keys: tuple[TaskKey, ...] | None = (key,) if key else None
    if group_id := form.text("group_id"):
        members = tasks_in_group(dags.get_spec(visit.store, dag_id), group_id)
        keys = tuple((task.task_id, UNMAPPED) for task in members)
    choice = TaskChoice(
        dag_id,
        form.raw("dag_run_id"),
        tasks=keys,
        upstream=form.flag("upstream"),
        downstream=form.flag("downstream"),
        past=form.flag("past"),
        future=form.flag("future"),
        only_failed=form.flag("only_failed"),
    )
    return clearing.choose(visit.store, choice, to_mark=form.text("action") != "clear")


def apply_change(visit: Visit, chosen: clearing.Chosen, action: str) -> Response:
    """`action` is "clear", or the state to mark."""
    counted = words.count(len(chosen.tasks), "task instance")
    if action == "clear":
        clearing.clear(visit.store, chosen, visit.actor)
        return done(f"Cleared {counted}.")
    clearing.mark(visit.store, chosen, one_of(TaskState, action), visit.actor)
    return done(f"Marked {counted} {action}.")


@router.get("/dags/{dag_id}/change")
@allow(Role.OPERATOR)
def change_form(visit: CurrentVisit, dag_id: str, form: Asked) -> Response:
    key = _task_key(form)
    return visit.render(
        "forms/change.html",
        dag_id=dag_id,
        form=form,
        part=words.task_name(*key) if key else form.text("group_id"),
        chosen=_choose(visit, dag_id, form),
    )


@router.post("/dags/{dag_id}/change")
@allow(Role.OPERATOR)
def change(visit: CurrentVisit, dag_id: str, form: Posted) -> Response:
    return apply_change(visit, _choose(visit, dag_id, form), form.text("action"))


@router.get("/dags/{dag_id}/note")
@allow(Role.OPERATOR)
def note_form(visit: CurrentVisit, dag_id: str, form: Asked) -> Response:
    run, key = _run(visit, dag_id, form), _task_key(form)
    note = tasks.get_task(visit.store, run, *key).task.note if key else run.note
    return visit.render("forms/note.html", dag_id=dag_id, form=form, note=note)


@router.post("/dags/{dag_id}/note")
@allow(Role.OPERATOR)
def save_note(visit: CurrentVisit, dag_id: str, form: Posted) -> Response:
    run = _run(visit, dag_id, form)
    runs.set_note(visit.store, run.id, form.text("note"), visit.actor, task=_task_key(form))
    return done("Saved the note.")


@router.post("/dags/{dag_id}/respond")
@allow(Role.OPERATOR)
def respond(visit: CurrentVisit, dag_id: str, form: Posted) -> Response:
    key = _task_key(form) or ("", UNMAPPED)
    view = tasks.get_task(visit.store, _run(visit, dag_id, form), *key)
    params = (view.open_question or {}).get("params") or {}
    defaults = {name: param["value"] for name, param in params.items() if "value" in param}
    given, options = defaults | changed_params(params, form), form.texts("option")
    tasks.respond(visit.store, view, options, given, visit.actor)
    return done(f"Answered: {words.some(options)}.")
