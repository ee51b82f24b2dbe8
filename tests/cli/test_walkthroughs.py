"""A newcomer's way through a first DAG, schedules, backfills and an hourly pipeline."""

import os
import re
import signal
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from tests.cli.lab import Lab
from tests.support.project import free_port, wait_until

at = datetime.fromisoformat

FIRST_DAG = """
    from datetime import datetime, timedelta
    from airflow import DAG
    from airflow.operators.bash_operator import BashOperator

    dag = DAG("first", default_args={"start_date": datetime(2024, 1, 1)},
              schedule_interval=timedelta(days=1), catchup=False)
    greet = BashOperator(task_id="greet", bash_command="echo hello", dag=dag)
    clock = BashOperator(task_id="clock", bash_command='echo "in $(pwd) in $(date +%Y)"', dag=dag)
    part = BashOperator(task_id="part", bash_command="echo bye", dag=dag)
    greet >> clock >> part
"""

SCHEDULES = """
    from datetime import datetime, timedelta
    from airflow import DAG
    from airflow.operators.bash import BashOperator

    def make(name, schedule, command="true", start=datetime(2020, 2, 25), retries=0, **more):
        with DAG(name, schedule_interval=schedule, start_date=start, **more) as dag:
            BashOperator(task_id="work", bash_command=command, retries=retries, retry_delay=0)
        globals()[name] = dag

    make("daily", "@daily", end_date=datetime(2020, 2, 27), catchup=True)
    make("once", "@once")
    make("never", None)
    make("failing", "@once", "echo try {{ ti.try_number }}; exit 1", retries=2)
    make("steps", timedelta(hours=1), start=datetime(2021, 1, 26, 5),
         end_date=datetime(2021, 1, 26, 8))
    for number, schedule in enumerate(%r):
        make(f"table_{number}", schedule)
"""
FIRST_INTERVALS = {
    "0 12 * * *": ("2020-02-25T12:00", "2020-02-26T12:00"),
    "* * 25 2 *": ("2020-02-25T00:00", "2020-02-25T00:01"),
    "0,15,30,45 * * * *": ("2020-02-25T00:00", "2020-02-25T00:15"),
    "@weekly": ("2020-03-01T00:00", "2020-03-08T00:00"),
    "@monthly": ("2020-03-01T00:00", "2020-04-01T00:00"),
    "@yearly": ("2021-01-01T00:00", "2022-01-01T00:00"),
}


def most_at_once(runs):
    spans = [(at(run["start_date"]), at(run["end_date"])) for run in runs]
    return max(sum(start <= moment < end for start, end in spans) for moment, _ in spans)


def test_a_first_dag(cli, project):
    cli.start_scheduler("standalone", "--port", free_port())
    project.write("first.py", FIRST_DAG)
    (listed,) = wait_until(lambda: cli.json("dags list"), "the saved DAG")
    assert (listed["dag_id"], listed["is_paused"]) == ("first", "True")

    assert "owes 1 run." in cli("dags unpause first").out
    (scheduled,) = cli.finished_runs("first", 1)
    midnight = at(scheduled["start_date"]).replace(hour=0, minute=0, second=0, microsecond=0)
    assert at(scheduled["data_interval_end"]) == midnight
    assert at(scheduled["data_interval_start"]) == midnight - timedelta(days=1)

    cli("dags trigger first")
    _, manual = both = cli.finished_runs("first", 2)
    assert manual["run_id"] == f"manual__{manual['logical_date']}"
    assert at(manual["data_interval_start"]) == at(manual["logical_date"]) - timedelta(hours=24)
    assert [run["state"] for run in both] == ["success", "success"]
    tasks = cli.json(f"tasks states-for-dag-run first {manual['run_id']}")
    assert [task["task_id"] for task in tasks] == ["greet", "clock", "part"]
    assert all(at(a["end_date"]) <= at(b["start_date"]) for a, b in pairwise(tasks))

    log = cli("tasks logs first clock").out
    assert "$(date +%Y)" in log
    assert re.search(r"code 0", log)
    (folder,) = re.findall(r"in (/\S+) in \d{4}", log)
    assert not os.path.exists(folder)


def test_schedules_and_catchup(cli, project):
    project.write("schedules.py", SCHEDULES % list(FIRST_INTERVALS))
    project.write("typo.py", "from airflow import DAG\ndag = DAG('typo', max_tries=3)\n")
    began = datetime.now(UTC)
    cli.start_scheduler()

    for number, (start, due) in enumerate(FIRST_INTERVALS.values()):
        (first,) = cli.json(f"dags preview table_{number} -n 1")
        assert (first["data_interval_start"][:16], first["run_after"][:16]) == (start, due)
    cli("dags unpause '^(daily|once|never|failing|steps)$' --treat-dag-id-as-regex -y")

    daily = cli.finished_runs("daily", 3)
    assert [run["logical_date"][:10] for run in daily] == [f"2020-02-{day}" for day in (25, 26, 27)]
    assert daily[0]["run_after"] == "2020-02-26T00:00:00+00:00"
    assert [run["logical_date"][:16] for run in cli.finished_runs("once", 1)] == [
        "2020-02-25T00:00"
    ]
    assert [run["state"] for run in cli.finished_runs("failing", 1)] == ["failed"]
    for number in (1, 2, 3):
        assert f"try {number}" in cli(f"tasks logs failing work --try-number {number}").out
    assert "no try 4" in cli.error("tasks logs failing work --try-number 4")

    steps = cli.finished_runs("steps", 4)
    assert [run["run_after"][11:16] for run in steps] == ["06:00", "07:00", "08:00", "09:00"]
    assert all(at(run["start_date"]) > began for run in steps)
    assert cli.runs("never") == []
    assert len(cli.json("dags list-runs")) == 3 + 1 + 1 + 4

    (broken,) = cli.json("dags list-import-errors", code=1)
    assert re.search(r"typo\.py:2: .*retries", broken["error"])


def test_backfills_with_no_scheduler_as_airflow_1_spells_them(cli, project):
    lab = Lab(project)
    command = "backfill -s 2026-05-03 -e 2026-05-03T02:00:00 --rerun_failed_tasks -B hourly"
    outage = lab.marker("fail-extract-2026-05-03-1")

    said = cli(command, code=1)
    assert "2026-05-03 00:00 UTC to 2026-05-03 02:00 UTC, both included" in said.out
    assert re.search(r"backfill__2026-05-03T01:00:00\+00:00 +extract: .*archive is down", said.err)
    runs = cli.runs("hourly")
    assert [run["run_id"] for run in runs] == [
        f"backfill__2026-05-03T0{hour}:00:00+00:00" for hour in range(3)
    ]
    assert [run["state"] for run in runs] == ["success", "failed", "success"]
    assert at(runs[0]["start_date"]) > max(at(run["start_date"]) for run in runs[1:])

    outage.unlink()
    assert "--rerun-failed-tasks" in cli.error(command.replace("--rerun_failed_tasks", ""))
    cli(command)
    assert cli.tasks("hourly", "2026-05-03T01:00")["extract"] == ("success", 2)
    assert set(cli.tasks("hourly", "2026-05-03").values()) == {("success", 1)}

    cli("backfill -m -s 2026-05-04 -e 2026-05-04T01:00:00 hourly")
    assert [run["state"] for run in cli.runs("hourly")] == ["success"] * 5
    assert lab.outputs() == {f"2026-05-03-{hour}" for hour in range(3)}


def test_the_hourly_lab(cli, project, tmp_path):
    project.env["TIDEWHEEL_PROTECT_OUTPUTS"] = "data/out/**"  # as in the Compose file
    lab = Lab(project, schedule=None)
    cli.start_scheduler()
    cli("dags unpause hourly")
    cli("dags trigger hourly")
    assert cli.finished_runs("hourly", 1)[0]["state"] == "success"

    # Given a schedule that is far behind, it pauses and says so.
    holds = [lab.marker(f"hold-extract-2026-05-01-{hour}") for hour in (3, 4)]
    lab.save("@hourly")
    wait_until(lambda: cli.json("dags list")[0]["is_paused"] == "True", "the pause")
    hours_behind = (datetime.now(UTC) - at("2026-05-01T00:00Z")) // timedelta(hours=1)
    for line in ("why hourly", "dags unpause hourly"):
        assert abs(int(re.search(r"owes (\d+) runs", cli(line).out)[1]) - hours_behind) <= 1

    for hour in (3, 4):
        lab.held("extract", f"2026-05-01-{hour}")
    assert [run["state"] for run in cli.runs("hourly")[:-1]] == ["success"] * 3 + ["running"] * 2
    log = cli("tasks logs hourly extract 2026-05-01T02:00").out
    assert "hour=2026-05-01-2" in log
    assert str(project.folder) in log

    # Runs frozen by a pause hold no slot against a backfill, wherever it is typed.
    cli("dags pause hourly")
    for hold in holds:
        hold.unlink()
    os.chdir(tmp_path)
    cli("dags backfill hourly --start-date 2026-05-02 --end-date 2026-05-02T05:00:00")
    backfilled = [run for run in cli.runs("hourly") if run["run_id"].startswith("backfill__")]
    assert [run["state"] for run in backfilled] == ["success"] * 6
    assert most_at_once(backfilled) == 2
    assert cli.json("dags list")[0]["is_paused"] == "True"
    assert lab.outputs() > {f"2026-05-02-{hour}" for hour in range(6)}
    assert "paused" in cli("why hourly 2026-05-01T03:00 transform").out

    reset = "dags backfill hourly -s 2026-05-01 -e 2026-05-01T01:00:00 --reset-dagruns"
    assert "Pass -y" in cli.error(reset)
    assert "Cancelled" in cli(reset, code=1, input="n\n").err
    assert "2 existing runs" in cli(reset, input="y\n").err
    for hour in (0, 1):
        run_id = f"scheduled__2026-05-01T0{hour}:00:00+00:00"
        assert list(cli.tasks("hourly", run_id).values()) == [("success", 2)] * 2

    # Catchup goes on where it was, and passes over what the backfill did.
    for hour in (6, 7):
        lab.marker(f"hold-extract-2026-05-02-{hour}")
    cli("dags unpause hourly")
    for hour in (6, 7):
        lab.held("extract", f"2026-05-02-{hour}")
    assert lab.outputs() > {f"2026-05-01-{hour}" for hour in range(24)}
    assert lab.fetched().count("2026-05-02-3") == 1
    cli("dags pause hourly")

    # A write that is cut short is undone.
    output = project.folder / "data/out/2026-05-01-0.csv"
    before = output.read_bytes()
    lab.marker("hold-transform-2026-05-01-0")
    backfill = project.start(*reset.split(), "-y")
    writer = lab.held("transform", "2026-05-01-0")
    assert len(output.read_text().splitlines()) == 6
    os.kill(writer, signal.SIGKILL)
    assert backfill.wait() == 1
    assert output.read_bytes() == before
    log = cli("tasks logs hourly transform 2026-05-01").out
    assert "SIGKILL" in log
    assert "2026-05-01-0.csv" in log
