"""A DAG keeps its meaning, whatever happens to its file."""

import pytest

from tests.support.airflow_database import AirflowDatabase
from tests.support.project import wait_until
from tidewheel.settings.generation import import_record
from tidewheel.store import tables

DAILY = """
    from datetime import datetime
    from {module} import DAG
    d = DAG("{name}", "{description}", schedule="@daily", start_date=datetime(2026, 1, 1))
"""


def write(project, module, name="d", description=""):
    project.write(f"{name}.py", DAILY.format(module=module, name=name, description=description))


def shown(cli, name="d"):
    (row,) = cli.json(f"dags generation {name}")
    return row["generation"], row["reason"]


def test_the_first_run_settles_it_under_a_running_scheduler(cli, project):
    def edit(module, description):
        write(project, module, description=description)
        wait_until(lambda: cli.json("dags details d")[0]["description"] == description)

    write(project, "airflow.sdk")
    cli.start_scheduler()
    assert shown(cli) == (3, "d.py imports from airflow.sdk")
    edit("airflow", "before any run")
    assert shown(cli)[0] == 2
    cli("dags trigger d")
    edit("airflow.sdk", "after a run")
    generation, reason = shown(cli)
    assert (generation, reason.split(",")[0]) == (2, "it has runs under this generation")
    assert "d: generation 2" in cli("check").out
    cli("dags generation d auto")
    assert shown(cli)[0] == 3


def test_runs_that_were_stored_with_no_pin_settle_it_too(cli, project, store):
    write(project, "airflow")
    cli("dags trigger d")
    with store.write() as db:
        db.execute(tables.dag.update().values(generation_pin=None))
    write(project, "airflow.sdk")
    assert shown(cli)[0] == 2


@pytest.mark.parametrize("is_record_lost", [False, True])
def test_an_import_decides_for_new_dags_but_not_for_those_with_runs(
    cli, project, store, tmp_path, is_record_lost
):
    for name in ("known", "new", "tried"):
        write(project, "airflow", name)
    cli("dags trigger tried")
    airflow = AirflowDatabase(f"sqlite:///{tmp_path}/airflow.db", "3.4")
    airflow.dag("known")
    airflow.dag("tried")
    airflow.commit()
    assert "tried keeps generation 2" in cli(f"import-airflow {airflow.url}").err
    if is_record_lost:
        import_record(store.settings.home).unlink()
    assert shown(cli, "new") == (3, "the project was imported from Airflow 3")
    assert (shown(cli, "known")[0], shown(cli, "tried")[0]) == (3, 2)
