"""XCom values, which are stored in parts."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby

import msgspec
from msgspec import Raw
from sqlalchemy import Connection, bindparam, select

from tidewheel.model.errors import NotFound
from tidewheel.model.records import CLEAR_TARGET_KEY, TASK_STATE_SUFFIX, UNMAPPED
from tidewheel.model.requests import (
    DeleteXCom,
    GetXComItem,
    GetXComPart,
    GetXComs,
    SetXComPart,
    XComPart,
)
from tidewheel.store import rows
from tidewheel.store.tables import run, xcom

OF_A_TASK = ~xcom.c.task_id.endswith(TASK_STATE_SUFFIX)  # and not of its state store
_OF_TASK = [xcom.c[name] == bindparam(name) for name in ("run", "task_id", "map_index")]
# A marker that has been cleared must still pass on the next clear.
_DELETE_ALL = xcom.delete().where(*_OF_TASK, xcom.c.key != CLEAR_TARGET_KEY)
_DELETE_KEY = xcom.delete().where(*_OF_TASK, xcom.c.key == bindparam("key"))
_OF_VALUE = [*_OF_TASK, xcom.c.key == bindparam("key")]
_WRITTEN_AT = select(xcom.c.timestamp).where(*_OF_VALUE, xcom.c.part == 0)
_ALL_PARTS = select(xcom.c.data).where(*_OF_VALUE).order_by(xcom.c.part)
_LISTS_KEPT = 16
_split_lists: dict[tuple[object, ...], list[Raw]] = {}


def edit(db: Connection, edits: Sequence[SetXComPart | DeleteXCom], now: datetime) -> None:
    """Apply edits that are all of one kind."""
    dropped = [
        {"run": each.run, "task_id": each.task_id, "map_index": each.map_index, "key": each.key}
        for each in edits
        if isinstance(each, DeleteXCom) or each.part == each.parts - 1
    ]
    if whole_tasks := [each for each in dropped if each["key"] is None]:
        db.execute(_DELETE_ALL, whole_tasks)
    if single_keys := [each for each in dropped if each["key"] is not None]:
        db.execute(_DELETE_KEY, single_keys)
    parts = (
        (each.run, each.task_id, each.map_index, each.key, each.part, each.parts, now, each.data)
        for each in edits
        if isinstance(each, SetXComPart)
    )
    rows.save_tuples(db, xcom, parts)


def first_parts(db: Connection, request: GetXComs) -> list[XComPart]:
    named = select(run.c.id, run.c.sort_date).where(
        run.c.dag_id == request.dag_id, run.c.run_id == request.run_id
    )
    own = db.execute(named).first()
    if not (until := own.sort_date if own else request.until):
        return []
    query = select(*(xcom.c[name] for name in XComPart.__struct_fields__)).where(xcom.c.part == 0)
    if request.include_prior_dates:
        query = query.join(run, run.c.id == xcom.c.run).where(
            run.c.dag_id == request.dag_id, run.c.sort_date <= until
        )
        query = query.order_by(run.c.sort_date.desc(), run.c.id.desc())
    elif own:
        query = query.where(xcom.c.run == own.id)
    else:
        return []
    tasks = request.task_ids
    query = query.where(OF_A_TASK if tasks is None else xcom.c.task_id.in_(tasks))
    if request.map_indexes is not None:
        query = query.where(xcom.c.map_index.in_(request.map_indexes))
    if request.key is not None:
        query = query.where(xcom.c.key == request.key)
    if request.latest_only:
        query = query.order_by(xcom.c.timestamp.desc()).limit(1)
    else:
        query = query.order_by(xcom.c.task_id, xcom.c.map_index)
        query = query.offset(request.offset or None).limit(request.limit)
    return [XComPart(*row) for row in db.execute(query)]


def later_part(db: Connection, request: GetXComPart) -> bytes:
    wanted = (xcom.c[name] == getattr(request, name) for name in request.__struct_fields__)
    data: bytes | None = db.scalar(select(xcom.c.data).where(*wanted))
    if data is None:
        raise NotFound(f"The XCom {request.key!r} of {request.task_id} changed while it was read.")
    return data


def item(db: Connection, request: GetXComItem) -> bytes | None:
    named = {
        "run": request.run,
        "task_id": request.task_id,
        "map_index": UNMAPPED,
        "key": request.key,
    }
    if not (written := db.scalar(_WRITTEN_AT, named)):
        return None
    identity = (*named.values(), written)
    if (items := _split_lists.get(identity)) is None:
        try:
            items = msgspec.json.decode(b"".join(db.scalars(_ALL_PARTS, named)), type=list[Raw])
        except msgspec.DecodeError:
            items = []
        if len(_split_lists) >= _LISTS_KEPT:
            _split_lists.clear()
        _split_lists[identity] = items
    if request.index == len(items) - 1:  # instances start in order, so few are left to ask
        _split_lists.pop(identity, None)
    return bytes(items[request.index]) if 0 <= request.index < len(items) else None


def values(db: Connection, run_id: int) -> dict[tuple[str, int, str], bytes]:
    """Every value of a run, whole, by task id, map index and key."""
    found = db.execute(
        select(xcom).where(xcom.c.run == run_id, OF_A_TASK).order_by(*xcom.primary_key)
    )
    by_value = groupby(found, lambda row: (row.task_id, row.map_index, row.key))
    return {key: b"".join(row.data for row in parts) for key, parts in by_value}
