import json

import airflow_client.client as airflow
import pytest
from airflow_client.client.exceptions import (
    BadRequestException,
    ConflictException,
    NotFoundException,
)

from tests.support.project import wait_until


def test_variables(client):
    variables = airflow.VariableApi(client)
    body = airflow.VariableBody(key="team/region", value="north", description="Where")
    assert variables.post_variable(body).value == "north"
    with pytest.raises(ConflictException):
        variables.post_variable(body)
    changed = variables.patch_variable("team/region", airflow.VariableBody(key=body.key, value=[1]))
    assert (changed.value, changed.description) == ("[1]", "Where")
    assert variables.get_variables(variable_key_prefix_pattern="team/").variables == [changed]
    variables.delete_variable("team/region")
    with pytest.raises(NotFoundException):
        variables.get_variable("team/region")


@pytest.mark.parametrize(
    ("key", "value"), [("api_key", "hunter2"), ("nested", '{"db": {"password": "hunter2"}}')]
)
def test_a_secret_variable_is_write_only(server, api, key, value):
    made = api.post("/variables", json={"key": key, "value": value})
    shown = api.get(f"/variables/{key}")
    sent_back = api.patch(f"/variables/{key}", json={"key": key, "value": shown.json()["value"]})
    for response in (made, shown, sent_back, api.get("/variables"), api.get("/eventLogs")):
        assert response.is_success
        assert "hunter2" not in response.text
    assert server.project.run("variables", "get", key).stdout.strip() == value


def test_a_connections_secrets_are_write_only(server, client):
    connections = airflow.ConnectionApi(client)
    extra = json.dumps({"sslmode": "require", "private_key": "hunter3"})
    named = {"connection_id": "warehouse", "conn_type": "postgres"}
    made = connections.post_connection(
        airflow.ConnectionBody(**named, password="hunter2", extra=extra, schema="sales")
    )
    assert (made.password, made.var_schema) == ("***", "sales")
    assert json.loads(made.extra) == {"sslmode": "require", "private_key": "***"}

    edit = airflow.ConnectionBody(**named, port=5433, password=made.password, extra=made.extra)
    changed = connections.patch_connection("warehouse", edit)
    assert (changed.port, changed.var_schema) == (5433, "sales")
    assert connections.get_connections(connection_id_pattern="ware").connections == [changed]
    stored = server.project.run("connections", "export", "-").stdout
    assert "hunter2" in stored
    assert "hunter3" in stored
    connections.delete_connection("warehouse")
    with pytest.raises(NotFoundException):
        connections.get_connection("warehouse")


def test_text_that_looks_like_another_type_stays_text(api):
    sent = {"key": "1", "value": "true", "description": "null"}
    assert sent.items() <= api.post("/variables", json=sent).json().items()


def test_pools(client):
    pools = airflow.PoolApi(client)
    assert pools.post_pool(airflow.PoolBody(name="db", slots=2, description="Few")).open_slots == 2
    changed = pools.patch_pool("db", airflow.PoolPatchBody(slots=5))
    assert (changed.slots, changed.description) == (5, "Few")
    assert pools.get_pools(pool_name_pattern="db").pools == [changed]
    pools.delete_pool("db")
    with pytest.raises(BadRequestException, match="cannot be deleted"):
        pools.delete_pool("default_pool")


@pytest.mark.parametrize(
    ("path", "key", "rest"),
    [
        ("/variables", "key", {"value": "v"}),
        ("/connections", "connection_id", {"conn_type": "http"}),
        ("/pools", "name", {"slots": 1}),
    ],
)
def test_bulk(api, path, key, rest):
    def apply(action, *names, description=None, **options):
        entities = [{key: name, "description": description, **rest} for name in names]
        body = {"actions": [{"action": action, "entities": entities, **options}]}
        outcome = api.patch(path, json=body).json()[action]
        return outcome["success"], [error["status_code"] for error in outcome["errors"]]

    assert apply("create", "a") == (["a"], [])
    assert apply("create", "b", "a") == ([], [409])
    assert apply("create", "b", "a", action_on_existence="skip") == (["b"], [])
    assert apply("update", "a", "c", description="new") == ([], [404])
    assert apply("update", "a", description="new") == (["a"], [])
    assert api.get(f"{path}/a").json()["description"] == "new"
    assert apply("delete", "a", "b", "c", action_on_non_existence="skip") == (["a", "b"], [])
    assert api.get(f"{path}/a").status_code == 404


def test_assets_and_their_events(client):
    assets, runs = airflow.AssetApi(client), airflow.DagRunApi(client)
    orders, prices = assets.get_assets(order_by=["uri"], uri_pattern="lake").assets
    assert [task.task_id for task in orders.producing_tasks] == ["publish"]
    assert [dag.dag_id for dag in assets.get_asset(prices.id).scheduled_dags] == ["consumer"]
    assert assets.get_asset_aliases().total_entries == 0

    assert assets.materialize_asset(orders.id).dag_id == "producer"
    wait_until(lambda: assets.get_asset_queued_events(orders.id).total_entries, "the update")
    assert assets.get_dag_asset_queued_events("consumer").queued_events[0].asset_id == orders.id

    body = airflow.CreateAssetEventsBody(asset_id=prices.id, extra={"rows": 7})
    assert assets.create_asset_event(body).extra == {"rows": 7}
    (run,) = wait_until(lambda: runs.get_dag_runs("consumer").dag_runs, "the consumer")
    assert run.run_type == "asset_triggered"
    assert runs.get_upstream_asset_events("consumer", run.dag_run_id).total_entries == 2
    (event,) = assets.get_asset_events(asset_id=orders.id).asset_events
    assert event.source_task_id == "publish"
    assert [made.run_id for made in event.created_dagruns] == [run.dag_run_id]


def test_the_clients_own_bulk_request(client):
    entities = [{"key": "from_client", "value": "v"}]
    actions = [{"action": "create", "entities": entities}]
    body = airflow.BulkBodyVariableBody.from_dict({"actions": actions})
    assert airflow.VariableApi(client).bulk_variables(body).create.success == ["from_client"]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/variables", {"key": "tagged", "value": "v"}),
        ("/connections", {"connection_id": "tagged", "conn_type": "http"}),
        ("/pools", {"name": "tagged", "slots": 1}),
    ],
)
def test_if_match_refuses_a_patch_over_another_change(api, path, body):
    api.post(path, json=body).raise_for_status()
    seen = {"if-match": api.get(f"{path}/tagged").headers["etag"]}
    answers = [
        api.patch(f"{path}/tagged", json=body | {"description": text}, headers=seen)
        for text in ("first", "second")
    ]
    assert [answer.status_code for answer in answers] == [200, 409]
    assert api.get(f"{path}/tagged").json()["description"] == "first"


def test_no_route_stores_a_mask_or_moves_a_secret(server, api):
    accounts = [{"name": "a", "password": "first"}, {"name": "b", "password": "second"}]
    assert api.post("/variables", json={"key": "accounts ", "value": accounts}).is_success
    shown = json.loads(api.get("/variables/accounts").json()["value"])

    def overwrite(key, value):
        entities = [{"key": key, "value": value}]
        action = {"action": "create", "entities": entities, "action_on_existence": "overwrite"}
        return api.patch("/variables", json={"actions": [action]}).json()["create"]["success"]

    renamed = [shown[1] | {"name": "c"}]
    assert not overwrite("accounts", renamed)
    assert not overwrite("copy", shown)
    assert api.post("/variables", json={"key": "copy", "value": shown}).status_code == 400
    patch = api.patch("/variables/accounts", json={"key": "accounts", "value": renamed})
    assert patch.status_code == 400
    server.project.run("variables", "set", "accounts", json.dumps(renamed), code=1)
    assert overwrite("accounts", shown[1:])
    assert json.loads(server.project.run("variables", "get", "accounts").stdout) == accounts[1:]
