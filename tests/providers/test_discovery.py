"""Entry points, and what is said when a provider is missing. No real provider is needed."""

import subprocess
import sys
import textwrap

import pytest

SHOP = """
from airflow.hooks.base import BaseHook

class ShopHook(BaseHook):
    conn_name_attr = "shop_conn_id"
    def __init__(self, shop_conn_id, aisle=None):
        self.seen = shop_conn_id, aisle

def shop_task(function):
    return "decorated"

def info():
    return {
        "package-name": "shop",
        "connection-types": [
            "not a record",
            {"connection-type": "gone", "hook-class-name": "nowhere.Hook"},
            {"connection-type": "shop", "hook-class-name": "shop.ShopHook"},
        ],
        "task-decorators": [{"name": "shop", "class-name": "shop.shop_task"}],
        "dialects": None,
        "config": {"shop": {"options": {"tills": {"default": "3"}}}},
    }
"""


def python(project, source):
    (project.folder / "script.py").write_text(textwrap.dedent(source))
    command = [sys.executable, "script.py"]
    done = subprocess.run(
        command, cwd=project.folder, env=project.env, capture_output=True, text=True
    )
    return done.stdout.strip(), done.stderr


def install(project, name, source):
    info = project.folder / f"{name}-1.2.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.2\n")
    (info / "entry_points.txt").write_text(f"[apache_airflow_provider]\ninfo = {name}:info\n")
    (project.folder / f"{name}.py").write_text(source)


def test_entry_points_are_read_late_and_a_broken_one_costs_only_itself(project):
    install(project, "shop", SHOP)
    install(project, "broken", "raise RuntimeError('no licence')")
    source = """
        import sys
        from airflow.configuration import conf
        from airflow.decorators import task
        from airflow.models import Connection
        from airflow.providers_manager import ProvidersManager

        conf.getboolean("operators", "default_deferrable", fallback=False), task.bash
        print("shop" in sys.modules)
        print(*Connection("corner", "shop").get_hook(hook_params={"aisle": 4}).seen)
        print(task.shop(print), conf.getint("shop", "tills"))
        print(ProvidersManager().providers["shop"].version, ProvidersManager().dialects)
    """
    printed, errors = python(project, source)
    assert printed.splitlines() == ["False", "corner 4", "decorated 3", "1.2 {}"]
    assert errors.count("The provider broken is ignored: RuntimeError: no licence") == 1


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("from airflow.providers.postgres.hooks.postgres import PostgresHook", "postgres"),
        ("import airflow.providers.apache.spark.operators.spark_submit", "apache.spark"),
        ("from airflow.providers.common.sql.operators import sql", "common.sql"),
        ("from airflow.providers.common.compat.assets import Asset", "common.compat"),
        ("from airflow.providers import amazon", "amazon"),
        ("from airflow.providers.microsoft import mssql", "microsoft.mssql"),
        ("from airflow.contrib.operators import kubernetes_pod_operator", "cncf.kubernetes"),
        ("from airflow.contrib.kubernetes.volume import Volume", "cncf.kubernetes"),
        ("from airflow.operators import MySqlOperator", "mysql"),
        ("import airflow, cosmos", "astronomer-cosmos"),
        ("from airflow.decorators import task; task.docker", "docker"),
        ("from airflow.models import Connection; Connection('a', 'aws').get_hook()", "amazon"),
    ],
)
def test_a_missing_provider_gives_its_command(project, statement, name):
    _, errors = python(project, statement)
    assert errors.endswith(f"Run: tidewheel providers add {name}\n")


def test_a_module_that_a_provider_has_dropped_points_to_other_releases(project):
    package = project.folder / "airflow/providers/google"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    source = "from tidewheel.compat import activate; activate(); import airflow.providers.google.x"
    assert python(project, source)[1].endswith("tidewheel providers add 'google==VERSION'\n")


def test_looking_for_a_provider_is_not_an_error(project):
    source = """
        from importlib.util import find_spec
        import airflow
        print(find_spec("airflow.providers.openlineage"), find_spec("cosmos"))
    """
    assert python(project, source) == ("None None", "")


def test_check_names_all_that_a_file_needs_at_once(project):
    project.write(
        "needy.py",
        """
        from airflow import DAG
        from airflow.hooks.postgres_hook import PostgresHook
        from airflow.providers.standard.operators.bash import BashOperator
        from airflow.providers.cncf.kubernetes.secret import Secret

        try:
            import airflow.providers.openlineage
        except ImportError:
            pass

        def alert():
            from airflow.providers.slack.hooks.slack import SlackHook
        """,
    )
    printed = project.run("check", code=1).stdout
    assert "with: tidewheel providers add cncf.kubernetes postgres slack\n" in printed


TABLES = """
def with_port(parts):
    if not parts.path.strip("/"):
        raise ValueError("no table")
    return parts._replace(scheme="table", netloc=f"{parts.hostname}:{parts.port or 5432}")

def info():
    return {
        "package-name": "tables",
        "asset-uris": [
            {"schemes": ["table", "tables"], "handler": "tables.with_port"},
            {"schemes": ["gone"], "handler": "nowhere.handler"},
        ],
    }
"""


def test_a_provider_spells_an_assets_uri(project):
    install(project, "tables", TABLES)
    source = """
        import sys
        from airflow.datasets import Dataset
        from airflow.sdk import DAG, Asset
        from tidewheel.model.records import AssetEvent
        from tidewheel.sdk import channel
        from tidewheel.sdk.assets.events import InletEventsAccessors
        from tidewheel.sdk.dates import now

        DAG("waiting", schedule=[Dataset("table://h/t"), Asset("s3://lake/t")])
        print(Asset("s3://lake/t").uri, "tables" in sys.modules)
        for uri in ("tables://h/t/", "table://h:1/t", "table://h", "gone://h/t", "file:/t"):
            print(Dataset(uri).uri)
        print(Asset.ref(uri="table://h/t").as_spec().uri)

        uris = ("table://h/t", "table://h/other", "table://h:5432/t")
        stored = [AssetEvent(number, "t", uri, now()) for number, uri in enumerate(uris)]
        channel.ask = lambda request: [one for one in stored if one.uri == request.uri]
        print([(one.id, one.uri) for one in InletEventsAccessors([Dataset("table://h/t")])[0]])
    """
    assert python(project, source)[0].splitlines() == [
        "s3://lake/t False",
        *("table://h:5432/t", "table://h:1/t", "table://h/", "gone://h/t", "file:///t"),
        "table://h:5432/t",
        "[(0, 'table://h:5432/t'), (2, 'table://h:5432/t')]",
    ]
