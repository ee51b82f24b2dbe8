"""Changing task instances: clearing and marking with a preview, notes, and answering questions."""

from starlette.responses import Response

from tidewheel.model.accounts import Role
from tidewheel.model.groups import tasks_in_group
from tidewheel.model.listing import TaskChoice
from tidewheel.model.records import UNMAPPED, Run, TaskKey
from tidewheel.model.states import TaskState
from tidewheel.service import clearing, dags, runs, tasks, words
from tidewheel.web.pages.forms import Fields, done, one_of
from tidewheel.web.pages.param_fields import errors_by_label, read_params
from tidewheel.web.pages.routing import Router
from tidewheel.web.pages.visit import Visit

router = Router()

_MOST_LISTED = 200


def _task_key(form: Fields) -> TaskKey | None:
    map_index = form.number("map_index")
    task_id = form.text("task_id")
    return (task_id, UNMAPPED if map_index is None else map_index) if task_id else None


def _run(visit: Visit, dag_id: str) -> Run:
    return runs.get_run(visit.store, dag_id, visit.form.raw("dag_run_id"))


def _choose(visit: Visit, dag_id: str, listed: int) -> clearing.Chosen:
    form = visit.form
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
    return clearing.choose(
        visit.store, choice, to_mark=form.text("action") != "clear", listed=listed
    )


def apply_change(visit: Visit, chosen: clearing.Chosen, action: str) -> Response:
    """`action` is "clear", or the state to mark."""
    counted = words.count(chosen.count, "task instance")
    if action == "clear":
        names_tasks = all(one.tasks is not None for one in chosen.selections)  # and not whole runs
        clearing.clear(visit.store, chosen, visit.actor, drops_task_state=names_tasks)
        return done(f"Cleared {counted}.")
    clearing.mark(visit.store, chosen, one_of(TaskState, action), visit.actor)
    return done(f"Marked {counted} {action}.")


@router.get("/dags/{dag_id}/change", Role.OPERATOR)
def change_form(visit: Visit, dag_id: str) -> Response:
    form = visit.form
    key = _task_key(form)
    return visit.render(
        "forms/change.html",
        dag_id=dag_id,
        form=form,
        part=words.task_name(*key) if key else form.text("group_id"),
        chosen=_choose(visit, dag_id, _MOST_LISTED),
    )


@router.post("/dags/{dag_id}/change", Role.OPERATOR)
def change(visit: Visit, dag_id: str) -> Response:
    return apply_change(visit, _choose(visit, dag_id, listed=0), visit.form.text("action"))


@router.get("/dags/{dag_id}/note", Role.OPERATOR)
def note_form(visit: Visit, dag_id: str) -> Response:
    run, key = _run(visit, dag_id), _task_key(visit.form)
    note = tasks.get_task(visit.store, run, *key).task.note if key else run.note
    return visit.render("forms/note.html", dag_id=dag_id, form=visit.form, note=note)


@router.post("/dags/{dag_id}/note", Role.OPERATOR)
def save_note(visit: Visit, dag_id: str) -> Response:
    run = _run(visit, dag_id)
    note, key = visit.form.text("note"), _task_key(visit.form)
    previous = visit.form.json_object("shown").get("note")
    runs.set_note(
        visit.store,
        run.id,
        note,
        visit.actor,
        tasks=[key] if key else None,
        previous=None if previous is None else str(previous),
    )
    return done("Saved the note.")


@router.post("/dags/{dag_id}/respond", Role.OPERATOR)
def respond(visit: Visit, dag_id: str) -> Response:
    form = visit.form
    key = _task_key(form) or ("", UNMAPPED)
    view = tasks.get_task(visit.store, _run(visit, dag_id), *key)
    params = (view.open_question or {}).get("params") or {}
    options = form.texts("option")
    with errors_by_label(params):
        tasks.respond(
            visit.store, view, options, read_params(params, form, visit.viewer), visit.actor
        )
    return done(f"Answered: {words.some(options)}.")
