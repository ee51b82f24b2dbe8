import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from airflow import DAG
from airflow.decorators import task
from airflow.io.path import ObjectStoragePath
from airflow.models import BaseOperator
from airflow.utils.mixins import ResolveMixin

from tests.vectors import templated
from tidewheel import settings
from tidewheel.sdk.dates import as_datetime

RECORDED = json.loads(Path(templated.__file__).with_suffix(".json").read_text())


@pytest.mark.parametrize("generation", "23")
def test_each_kind_of_object_is_rendered_as_in_airflow(generation, monkeypatch):
    monkeypatch.setenv("TIDEWHEEL_GENERATION", generation)
    settings.reload()
    assert dict(templated.rendered(DAG, BaseOperator)) == dict(RECORDED[f"af{generation}"])


def test_a_task_follows_the_outputs_that_any_such_object_holds():
    class Sum(ResolveMixin):
        def iter_references(self):
            yield a.operator, "return_value"

        def resolve(self, context, **options):
            return a.resolve(context) + 1

    with DAG("d", schedule=None) as dag:
        a, b = (task(lambda: 1, task_id=name)() for name in "ab")
        holder = SimpleNamespace(template_fields={"value"}, value=b)
        task(lambda total, held: total + held.value, task_id="last")(Sum(), holder)
    assert dag.get_task("last").upstream_task_ids == {"a", "b"}
    assert dag.test().get_task_instance("last").xcom_pull("last") == 3


def test_each_date_gets_its_own_folder(tmp_path):
    with DAG("d", schedule=None) as dag:

        @task
        def write(path):
            path.parent.mkdir(parents=True)
            path.write_text("rows")

        write(ObjectStoragePath(f"file://{tmp_path}/lake") / "{{ ds }}" / "x.csv")
    for day in ("2026-05-01", "2026-05-02"):
        dag.test(as_datetime("day", day))
        assert (tmp_path / "lake" / day / "x.csv").read_text() == "rows"
