from tests.service.history import may
from tidewheel.model.listing import AssetEventFilter
from tidewheel.model.records import AssetEvent
from tidewheel.model.spec import AssetSpec, TaskSpec
from tidewheel.service import assets
from tidewheel.store import tables


def test_events_from_before_a_provider_rewrote_the_uri_stay_with_their_asset(store, history):
    table = AssetSpec("t", "postgres://h:5432/db/s/t", written_uri="postgres://h/db/s/t")
    history.dag("etl", tasks=(TaskSpec("write", outlets=(table,)),))
    uris = (table.uri, table.written_uri)
    history.save(
        tables.asset_event, *(AssetEvent(n, "t", u, may(1)) for n, u in enumerate(uris, 1))
    )

    (view,) = assets.list_assets(store)
    assert (view.spec, view.last_event.id) == (table, 2)
    events = assets.list_events(store, AssetEventFilter(uris=(table.uri,))).items
    assert sorted((event.id, event.uri) for event in events) == [(1, table.uri), (2, table.uri)]
