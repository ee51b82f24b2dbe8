"""Assets: which tasks update them, which DAGs wait for them, and their events."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from typing import Any

from tidewheel.model.commands import EmitAsset
from tidewheel.model.errors import NotFound
from tidewheel.model.listing import EVERYTHING, AssetEventFilter, Listing, Page
from tidewheel.model.params import check_conf
from tidewheel.model.records import AssetEvent
from tidewheel.model.spec import AssetCondition, AssetSpec, DagSpec
from tidewheel.service import dags, words
from tidewheel.service.commands import create
from tidewheel.store.database import Store
from tidewheel.store.queries import history

_ASSET_FIELDS = ("asset_condition", "outlets", "inlets")


def number_for(name: str) -> int:
    """A lasting id for what has only a name. It is small enough for JavaScript."""
    return int.from_bytes(blake2b(name.encode(), digest_size=6).digest())


@dataclass
class AssetView:
    spec: AssetSpec
    scheduled_dags: list[str] = field(default_factory=list)
    producers: list[tuple[str, str]] = field(default_factory=list)  # DAG id and task id
    consumers: list[tuple[str, str]] = field(default_factory=list)
    last_event: AssetEvent | None = None

    @property
    def id(self) -> int:
        return number_for(self.spec.uri or self.spec.name)


def assets_in(condition: AssetCondition | None) -> Iterator[AssetSpec]:
    if condition:
        yield from condition.assets
        for inner in condition.conditions:
            yield from assets_in(inner)


def _mentions(spec: DagSpec) -> Iterator[AssetSpec]:
    for task in spec.tasks:
        yield from task.outlets + task.inlets
    yield from assets_in(spec.asset_condition)


def _rewritten(specs: Iterable[DagSpec]) -> dict[str, str]:
    """Each URI that a provider rewrites, by the spelling that earlier events may have."""
    mentioned = (asset for spec in specs for asset in _mentions(spec))
    return {asset.written_uri: asset.uri for asset in mentioned if asset.written_uri}


def list_assets(store: Store, *, aliases: bool = False) -> list[AssetView]:
    """Every asset that a DAG names or that has had an event, by name; or else every alias."""
    with store.read() as db:
        specs = dags.current_specs(db, *_ASSET_FIELDS)
        latest = sorted(history.latest_asset_events(db).values(), key=lambda event: event.id)
    rewritten = _rewritten(specs)
    events = {rewritten.get(event.uri, event.uri): event for event in latest}
    known = [asset for spec in specs for asset in _mentions(spec)]
    known += [AssetSpec(event.name, uri) for uri, event in events.items()]
    uris = {asset.name: asset.uri for asset in known if asset.uri}
    views: dict[tuple[bool, str], AssetView] = {}

    def view(asset: AssetSpec) -> AssetView:
        uri = asset.uri or ("" if asset.is_alias else uris.get(asset.name, ""))
        fresh = AssetView(asset, last_event=events.get(uri))
        return views.setdefault((asset.is_alias, uri or asset.name), fresh)

    # A full definition comes before a mere reference to it.
    for asset in sorted(known, key=lambda asset: not (asset.uri and asset.name)):
        view(asset)
    for spec in specs:
        for asset in assets_in(spec.asset_condition):
            view(asset).scheduled_dags.append(spec.dag_id)
        for task in spec.tasks:
            for asset in task.outlets:
                view(asset).producers.append((spec.dag_id, task.task_id))
            for asset in task.inlets:
                view(asset).consumers.append((spec.dag_id, task.task_id))
    found = [each for each in views.values() if each.spec.is_alias == aliases]
    return sorted(found, key=lambda each: (each.spec.name, each.spec.uri))


def get_asset(store: Store, wanted: int | str, *, aliases: bool = False) -> AssetView:
    """By id, name or URI."""
    known = list_assets(store, aliases=aliases)
    for view in known:
        if wanted in (view.id, view.spec.name, view.spec.uri):
            return view
    hint = words.suggestion(str(wanted), (view.spec.name for view in known))
    raise NotFound(f"Asset {wanted!r} was not found.{hint or ' See `tidewheel assets list`.'}")


def list_events(
    store: Store, wanted: AssetEventFilter, page: Page = EVERYTHING
) -> Listing[AssetEvent]:
    """Orders: id, name, timestamp, source_*."""
    with store.read() as db:
        rewritten = _rewritten(dags.current_specs(db, *_ASSET_FIELDS))
        earlier = (written for written, uri in rewritten.items() if uri in wanted.uris)
        found = history.list_asset_events(db, replace(wanted, uris=(*wanted.uris, *earlier)), page)
    for event in found.items:
        event.uri = rewritten.get(event.uri, event.uri)
    return found


def emit(store: Store, asset: AssetSpec, extra: dict[str, Any], actor: str) -> AssetEvent:
    """Record an update that no task made."""
    check_conf({}, extra)
    event_id = create(store, EmitAsset(asset, extra), actor)
    return list_events(store, AssetEventFilter(ids=(event_id,))).items[0]
