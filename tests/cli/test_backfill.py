import json
import shlex
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.cli.lab import Lab
from tests.support.project import wait_until
from tidewheel.cli import progress
from tidewheel.service.backfills import Progress

SIX_HOURS = "dags backfill hourly -s 2026-05-02 -e 2026-05-02T05:00"


@pytest.fixture
def lab(project):
    return Lab(project)


def test_after_ctrl_c_the_same_command_carries_on(cli, project, lab):
    holds = [lab.marker(f"hold-extract-2026-05-02-{hour}") for hour in (1, 2)]
    backfill = project.start(*SIX_HOURS.split())
    for hour in (1, 2):
        lab.held("extract", f"2026-05-02-{hour}")
    backfill.send_signal(signal.SIGINT)
    wait_until(lambda: "Stopping" in backfill.output.read_text(), "the drain")
    for hold in holds:
        hold.unlink()

    assert backfill.wait() == 130
    assert "same command" in backfill.output.read_text()
    assert cli.json("backfill list")[0]["state"] == "paused"
    said = cli(SIX_HOURS)
    assert "carries on backfill 1" in said.out
    assert "100%  6/6 runs" in said.err
    assert sorted(lab.fetched()) == [f"2026-05-02-{hour}" for hour in range(6)]


def test_a_dry_run_plans_what_a_real_one_does(cli, lab):
    create = "backfill create --dag-id hourly --from-date 2026-05-02 --to-date 2026-05-02T01:00"
    plan = cli(f"{create} --dry-run").out
    assert cli.runs("hourly") == []

    assert cli(f"{create} --max-active-runs 1").out.splitlines()[:4] == plan.splitlines()[:4]
    assert "Nothing to run" in cli(create).out
    cli(f"{create} --reprocess-behavior completed --dag-run-conf '{json.dumps({'a': 1})}'")
    assert cli("dags state hourly 2026-05-02").out == 'success, {"a": 1}\n'
    assert len(lab.fetched()) == 4


def test_a_backfill_left_to_the_scheduler_can_be_steered(cli, lab):
    assert "No scheduler is running" in cli(f"{SIX_HOURS} --no-wait").err
    assert cli("backfill pause 1").out == "Backfill 1 is paused.\n"
    assert "backfill unpause 1" in cli("why hourly 2026-05-02").out
    cli("backfill cancel 1")
    assert cli.runs("hourly") == []
    assert "already ended" in cli.error("backfill unpause 1")


def test_the_time_left_goes_by_the_runs_done_since_the_command_began(capsys, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(progress, "time", clock)
    bar = progress.ProgressBar(Progress(total=10, succeeded=4, failed=0, running=0))
    clock.monotonic = lambda: 60
    bar.draw(Progress(total=10, succeeded=5, failed=1, running=2))
    assert capsys.readouterr().err.endswith("6/10 runs, 2 running, 1 failed, about 2 min left\n")


def test_gaps_are_listed_and_filled(cli, lab):
    outage = lab.marker("fail-extract-2026-05-01-1")
    cli("dags backfill hourly -s 2026-05-01 -e 2026-05-01T01:00", code=1)
    cli("dags backfill hourly -s 2026-05-01T03:00 -t extract")
    outage.unlink()

    gaps = "dags gaps hourly -e 2026-05-01T03:00"
    found = [(gap["logical_date"][11:16], gap["state"]) for gap in cli.json(gaps)]
    assert found == [("01:00", "failed"), ("02:00", "missing"), ("03:00", "partial")]
    cli(f"{gaps} --fill")
    assert cli.json(gaps) == []
    assert sorted(hour[-1] for hour in lab.fetched()) == ["0", "1", "1", "2", "3"]


def test_a_long_table_of_gaps_shows_stretches(cli, lab):
    cli("dags backfill hourly -m -s 2026-05-02 -e 2026-05-02")
    gaps = "dags gaps hourly -e 2026-05-10"
    rows = [line.split("|") for line in cli(gaps).out.splitlines() if "| missing" in line]
    assert [int(row[-1]) for row in rows] == [24, 192]
    assert len(cli.json(gaps)) == 216


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("-s yesterday", 2, "'yesterday' is not a date"),
        ("", 2, "Give --start-date"),
        ("-s 2026-05-02 --conf {a}", 2, "not valid JSON"),
        ("-s 2026-05-02 -t (", 2, "not a regular expression"),
        ("-s 2026-05-02 --pool db", 2, "--pool is not supported"),
    ],
)
def test_bad_arguments_get_one_line(cli, arguments, code, words):
    said = cli(f"dags backfill hourly {arguments}", code)
    assert words in said.err
    assert said.err.count("\n") == 1


def test_a_range_that_cannot_run_says_why(cli, lab):
    cli.start_scheduler()
    assert "Swap" in cli.error("dags backfill hourly -s 2026-05-03 -e 2026-05-02")
    assert "is over yet" in cli.error("dags backfill hourly -s 2999-01-01")
    assert "Split it" in cli.error("dags backfill hourly -s 1990-01-01 -e 2020-01-01")
    assert "No task" in cli.error("dags backfill hourly -s 2026-05-02 -t nothing")
    assert "Did you mean 'hourly'" in cli.error("dags backfill huorly -s 2026-05-02")
    assert cli.runs("hourly") == []


def test_bare_dates_are_in_the_default_zone(cli, project, lab):
    project.env["AIRFLOW__CORE__DEFAULT_TIMEZONE"] = "Asia/Taipei"
    assert "2026-05-02 00:00 CST to" in cli("dags backfill hourly -s 2026-05-02 -m").out
    assert cli.runs("hourly")[0]["logical_date"] == "2026-05-01T16:00:00+00:00"


def test_the_day_that_a_midnight_end_leaves_out_is_named(cli, lab):
    lab.save("0 4 * * *")
    said = cli("dags backfill hourly -s 2025-08-06 -e 2025-08-07 --dry-run").out
    assert "Plan for 1 interval " in said
    assert "2025-08-07 04:00 UTC falls outside" in said


VECTORS = Path(__file__).parents[1] / "vectors"
RECORDED_DAGS = """
    import json, sys
    from airflow import DAG
    from airflow.operators.empty import EmptyOperator
    sys.path.insert(0, {vectors!r})
    from schedule_specs import moment, schedule

    for case in map(json.loads, open({vectors!r} + "/backfills.jsonl")):
        zone = case["timezone"]
        with DAG(
            case["id"],
            schedule=schedule(case["schedule"], zone),
            start_date=moment(case["start_date"], zone),
            end_date=case["end_date"] and moment(case["end_date"], zone),
            catchup=case["catchup"],
        ) as globals()[case["id"]]:
            EmptyOperator(task_id="only")
"""


@pytest.mark.slow
@pytest.mark.parametrize("generation", [2, 3])
def test_command_lines_recorded_from_airflow(cli, project, generation):
    project.env["TIDEWHEEL_GENERATION"] = str(generation)
    project.write("recorded.py", RECORDED_DAGS.format(vectors=str(VECTORS)))
    cli.start_scheduler()
    fields = ("run_id", "logical_date", "data_interval_start", "data_interval_end")
    for case in map(json.loads, (VECTORS / "backfills.jsonl").read_text().splitlines()):
        recorded = case[f"af{generation}"]
        is_flagged = any(flag["version"] == f"af{generation}" for flag in case["suspect"])
        if is_flagged or "future" in case.get("name", ""):  # the clock here is not frozen
            continue
        said = cli(shlex.join(recorded["argv"]), code=None)
        if case.get("name") != "reversed_range":  # Airflow 2 does nothing, and says nothing
            assert bool(said.code) == bool(recorded["error"]), (case["id"], said)
        expected = sorted([run[name] for name in fields] for run in recorded["runs"])
        assert sorted([run[name] for name in fields] for run in cli.runs(case["id"])) == expected
