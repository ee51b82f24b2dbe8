import importlib
import subprocess
import sys
import textwrap
import zipfile

import pytest

from tidewheel import settings
from tidewheel.sdk import loading
from tidewheel.settings.generation import import_record

OLD = "from airflow import DAG\n"
SDK = "from airflow.sdk import task\n"
BUILD = "d = DAG('d', schedule='@daily', start_date=START)\n"
EITHER = "try:\n  from airflow.sdk import DAG\nexcept ImportError:\n  from airflow import DAG\n"
FACTORY = """
    from airflow.sdk import DAG
    def make(**given):
        return DAG("d", schedule="@daily", **{"deadline": None, **given})
"""


@pytest.fixture
def library(tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/factories.py").write_text(textwrap.dedent(FACTORY))
    sys.path.append(str(tmp_path / "site-packages"))
    yield
    sys.modules.pop("factories", None)


@pytest.mark.parametrize(
    "source",
    [
        OLD + SDK + BUILD,
        OLD + BUILD + SDK,
        OLD + BUILD + "import airflow.sdk as sdk",
        OLD + BUILD + "from airflow import sdk",
        OLD + BUILD + "from airflow.sdk.bases.hook import BaseHook",
        OLD + BUILD + "def work():\n  from airflow.sdk import Variable",
        OLD + BUILD + "with d:\n  " + SDK,
        OLD + BUILD + "try:\n  " + SDK + "except KeyError: ...",
        EITHER + SDK + BUILD,
        OLD + "d = DAG('d', start_date=START, fail_fast=True)",
        OLD + "d = DAG('d', schedule='@daily')",
        "from airflow.decorators import dag\n@dag(fail_fast=True)\ndef d(): ...\nd()",
        "from factories import make\nd = make(start_date=START, fail_fast=True)",
        "from factories import make\n" + SDK + "d = make(start_date=START)",
    ],
)
def test_signs_of_3(spec_of, library, source):
    assert spec_of(source).generation == 3


@pytest.mark.parametrize(
    "source",
    [
        EITHER + BUILD,
        "try:\n  from airflow import DAG\nexcept Exception:\n  " + SDK + BUILD,
        "import airflow\nif airflow.__version__ > '3':\n  from airflow.sdk import DAG\n" + BUILD,
        OLD + BUILD + "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n  " + SDK,
        OLD + BUILD + "import contextlib\nwith contextlib.suppress(ImportError):\n  " + SDK,
        OLD + BUILD + f"'''\n{SDK}'''\n# {SDK}",
        OLD + BUILD + "from airflow.decorators import task\n@task.virtualenv\ndef f():\n  " + SDK,
        OLD + BUILD + "def f():\n  " + SDK + "try: f()\nexcept ImportError: ...",
        OLD + BUILD + "def f():\n  if not AIRFLOW_V_3_0_PLUS: return\n  " + SDK,
        OLD + "V3 = 1\nd = DAG('d', start_date=START, **({'fail_fast': True} if V3 else {}))",
        "from factories import DAG\n" + BUILD,
        "from factories import make\nd = make(start_date=START)",
        "from factories import make\nd = make()",
    ],
)
def test_what_is_guarded_or_a_librarys_is_no_sign(spec_of, library, source):
    assert spec_of(source).generation == 2


def test_a_start_date_on_the_tasks_alone_is_airflow_2s(spec_of):
    spec = spec_of("""
        from airflow import DAG
        from airflow.operators.empty import EmptyOperator
        with DAG("d", schedule="@daily"):
            EmptyOperator(task_id="t", start_date=START)
    """)
    assert (spec.generation, spec.catchup, spec.start_date.year) == (2, True, 2026)
    assert spec.timetable.kind == "CronDataIntervalTimetable"


@pytest.mark.parametrize("is_already_imported", [False, True])
@pytest.mark.parametrize(
    ("line", "generation"),
    [
        ("from team.plain import OWNER", 2),
        ("from team import steps", 3),
        ("import team.steps", 3),
        ("try:\n  import team.steps\nexcept ImportError: ...", 2),
    ],
)
def test_helpers_count_whatever_is_already_imported(
    spec_of, project, is_already_imported, line, generation
):
    project.write("team/plain.py", "OWNER = 'me'")
    project.write("team/steps.py", "from .deep.tasks import task")
    project.write("team/deep/tasks.py", "from .. import steps\n" + SDK)
    loading.prepare()
    importlib.invalidate_caches()
    if is_already_imported:
        importlib.import_module("team.steps")
    try:
        spec = spec_of(f"{line}\n{OLD}{BUILD}")
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == "team"]:
            del sys.modules[name]
    assert spec.generation == generation
    assert (spec.generation_reason == "team/deep/tasks.py imports from airflow.sdk") == (
        generation == 3
    )


def test_a_factory_that_is_imported_by_name_counts(spec_of, project):
    project.write("ours.py", FACTORY)
    source = "import importlib\nd = importlib.import_module('ours').make(start_date=START)"
    assert spec_of(source).generation_reason == "ours.py imports from airflow.sdk"


def test_code_in_a_zip_or_on_the_command_line_counts(project):
    with zipfile.ZipFile(project.dags / "all.zip", "w") as archive:
        archive.writestr("zipped.py", OLD + "import zipped_steps\nd = DAG('d')")
        archive.writestr("zipped_steps.py", SDK)
    assert loading.load_file(str(project.dags / "all.zip"), {}).dags["d"].catchup is False
    code = "from airflow.sdk import DAG; print(DAG('d').catchup)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize(
    ("imported", "sign", "pin", "wanted"),
    [(3, "", None, 3), (2, "", None, 2), (2, SDK, None, 3), (3, SDK, 2, 2), (2, "", 3, 3)],
)
def test_the_record_comes_before_a_sign_and_that_before_the_project(
    spec_of, imported, sign, pin, wanted
):
    import_record(settings.current().make_home()).write_text(str(imported))
    assert spec_of(OLD + sign + BUILD, pins=pin and {"d": pin}).generation == wanted


@pytest.mark.parametrize(
    ("module", "schedule", "setting", "batches"),
    [
        ("airflow", "[a]", "", True),
        ("airflow.sdk", "[a]", "", False),
        ("airflow.sdk", "a | b", "", False),
        ("airflow.sdk", "[a, b]", "", True),
        ("airflow.sdk", "a | (a & b)", "", True),
        ("airflow.sdk", "[a]", "True", True),
        ("airflow.sdk", "Timetable(a, batch_asset_events=False)", "True", False),
    ],
)
def test_generation_3_gives_each_asset_update_a_run(
    spec_of, monkeypatch, module, schedule, setting, batches
):
    monkeypatch.setenv("AIRFLOW__SCHEDULER__BATCH_ASSET_EVENTS", setting)
    settings.reload()
    spec = spec_of(f"""
        from {module} import DAG
        from airflow.datasets import Dataset
        from airflow.timetables.simple import AssetTriggeredTimetable as Timetable
        a, b = Dataset("a"), Dataset("b")
        d = DAG("d", schedule={schedule}, start_date=START)
    """)
    assert spec.batches_asset_events == batches
