"""XCom values, as the JSON that is stored. No object is ever rebuilt from one here."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, ClassVar

import msgspec
from fastapi import Query, Response
from pydantic import BaseModel

from tidewheel.model.accounts import Role
from tidewheel.model.listing import XComFilter
from tidewheel.model.records import UNMAPPED
from tidewheel.service import Store, tasks, versions, xcoms
from tidewheel.service.xcoms import XComEntry
from tidewheel.web.api.paging import Paged, RunDates
from tidewheel.web.api.run_shapes import TASK_PATH, RunAt, TaskAt, runs_at
from tidewheel.web.api.shapes import ANY, Body, MapIndex, Name, Pattern
from tidewheel.web.gate import CurrentStore, CurrentUser, Router, allow

router = Router(prefix=TASK_PATH + "/xcomEntries", tags=["XCom"])


class XComResponse(BaseModel):
    key: str
    timestamp: datetime
    logical_date: datetime | None
    run_after: datetime
    map_index: int
    task_id: str
    task_display_name: str
    dag_id: str
    dag_display_name: str
    run_id: str


class XComResponseNative(XComResponse):
    value: Any


class XComCollectionResponse(BaseModel):
    xcom_entries: list[XComResponse]
    total_entries: int


class XComQuery(Paged, RunDates):
    orders: ClassVar = {"dag_run_id": "run_id"}

    xcom_key: Name | None = None
    map_index: MapIndex | None = None
    map_index_filter: MapIndex | None = None
    xcom_key_pattern: Pattern | None = None
    xcom_key_prefix_pattern: Pattern | None = None
    run_id_pattern: Pattern | None = None
    run_id_prefix_pattern: Pattern | None = None
    task_id_pattern: Pattern | None = None
    task_id_prefix_pattern: Pattern | None = None


class XComUpdateBody(Body):
    value: Any
    map_index: MapIndex = UNMAPPED


class XComCreateBody(XComUpdateBody):
    key: Name


def _describe(entry: XComEntry, display_name: Callable[[str], str]) -> XComResponse:
    return XComResponse(
        **entry._asdict(),
        task_display_name=entry.task_id,
        dag_display_name=display_name(entry.dag_id),
    )


def _with_value(store: Store, entry: XComEntry, *, stringify: bool = False) -> Response:
    data = xcoms.read_json(store, entry)
    # The stored JSON is passed on unparsed, since it may be very large.
    value = data.decode() if stringify and not data.startswith(b'"') else msgspec.Raw(data)
    fields = _describe(entry, versions.display_namer(store)).model_dump()
    return Response(msgspec.json.encode(fields | {"value": value}), media_type="application/json")


@router.get("")
@allow(Role.VIEWER)
def get_xcom_entries(
    store: CurrentStore,
    dag_id: str,
    dag_run_id: str,
    task_id: str,
    query: Annotated[XComQuery, Query()],
) -> XComCollectionResponse:
    """Keys without values. `~` is every DAG, run or task."""
    wanted = XComFilter(
        replace(
            runs_at(store, dag_id, dag_run_id),
            run_id_pattern=query.pattern("run_id"),
            logical_date=query.range("logical_date"),
            run_after=query.range("run_after"),
        ),
        task_id=None if task_id == ANY else task_id,
        task_id_pattern=query.pattern("task_id"),
        map_index=query.map_index_filter if query.map_index is None else query.map_index,
        key=query.xcom_key,
        key_pattern=query.pattern("xcom_key"),
    )
    found, display_name = (
        xcoms.list_xcoms(store, wanted, query.page()),
        versions.display_namer(store),
    )
    return XComCollectionResponse(
        xcom_entries=[_describe(entry, display_name) for entry in found.items],
        total_entries=found.total,
    )


@router.post("", status_code=201, response_model=XComResponseNative)
@allow(Role.OPERATOR)
def create_xcom_entry(
    store: CurrentStore, user: CurrentUser, run: RunAt, task_id: str, body: XComCreateBody
) -> Response:
    view = tasks.get_task(store, run, task_id, body.map_index)
    entry = xcoms.set_xcom(store, view, body.key, body.value, user.username, overwrite=False)
    response = _with_value(store, entry)
    response.status_code = 201
    return response


@router.get("/{xcom_key:path}", response_model=XComResponseNative)
@allow(Role.VIEWER)
def get_xcom_entry(
    store: CurrentStore, view: TaskAt, xcom_key: str, stringify: bool = False
) -> Response:
    return _with_value(store, xcoms.get_xcom(store, view, xcom_key), stringify=stringify)


@router.patch("/{xcom_key:path}", response_model=XComResponseNative)
@allow(Role.OPERATOR)
def update_xcom_entry(
    store: CurrentStore,
    user: CurrentUser,
    run: RunAt,
    task_id: str,
    xcom_key: str,
    body: XComUpdateBody,
) -> Response:
    view = tasks.get_task(store, run, task_id, body.map_index)
    xcoms.get_xcom(store, view, xcom_key)
    return _with_value(store, xcoms.set_xcom(store, view, xcom_key, body.value, user.username))


@router.delete("/{xcom_key:path}", status_code=204)
@allow(Role.OPERATOR)
def delete_xcom_entry(store: CurrentStore, user: CurrentUser, view: TaskAt, xcom_key: str) -> None:
    xcoms.delete_xcom(store, view, xcom_key, user.username)
