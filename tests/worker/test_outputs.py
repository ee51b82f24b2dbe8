"""By default no file is touched, and a failed try names those that it opened for writing."""

import os
import signal

import pytest

from tests.worker.driver import dag_source

KILL = "os.kill(os.getpid(), 9)"


def test_a_retry_resumes_from_its_ledger(worker):
    body = """
        done = Path("ledger").read_text().split() if Path("ledger").exists() else []
        with open("ledger", "w") as ledger:
            print(*done, file=ledger, flush=True)
            for item in "ABCD"[len(done):]:
                assert item != "C" or done
                print(item, file=open("sent", "a"), end="")
                print(item, file=ledger, flush=True)
    """
    assert [worker.run_body(body)[0].result for _ in range(2)] == ["failed", "success"]
    assert (worker.project.folder / "sent").read_text() == "ABCD"


@pytest.mark.parametrize(
    ("inside", "expected"),
    [
        ("subprocess.run('echo 3 failed; false', shell=True, stdout=f, check=True)", "3 failed\n"),
        ("f.write('header'); raise AirflowSkipException", "header"),
        (f"f.write('half'); f.flush(); {KILL}", "half"),
        ("import fcntl; fcntl.flock(f, fcntl.LOCK_EX); 1 / 0", ""),
    ],
)
@pytest.mark.parametrize("existed", [True, False])
def test_a_file_stays_as_the_try_left_it(worker, inside, expected, existed):
    report = worker.project.folder / "report"
    report.write_text("all passed") if existed else report.unlink(missing_ok=True)
    top = "from airflow.exceptions import AirflowSkipException"
    outcome, _ = worker.run_body(f"with open('report', 'w') as f: {inside}", top=top)
    assert outcome.result != "success"
    assert report.read_text() == expected


def test_what_threads_wrote_stays_and_is_counted(worker):
    outcome, log = worker.run_body("""
        from concurrent.futures import ThreadPoolExecutor
        os.mkdir("parts")
        list(ThreadPoolExecutor(8).map(lambda n: Path(f"parts/{n}").write_text("x"), range(2000)))
        1 / 0
    """)
    assert [part.read_text() for part in worker.project.folder.glob("parts/*")] == ["x"] * 2000
    assert outcome.error.endswith("and 1995 more")
    assert "and 1900 more" in log


def test_a_failure_leaves_another_trys_output(worker):
    body = "f = open('shared', 'w'); print('open', os.getpid()); time.sleep(600)"
    failing = worker.start_body(body)
    (pid,) = worker.printed(failing, "open")
    assert worker.run_body("Path('shared').write_text('good')")[0].result == "success"
    os.kill(pid, signal.SIGKILL)
    assert worker.end_of(failing).result == "failed"
    assert (worker.project.folder / "shared").read_text() == "good"


@pytest.mark.parametrize("ending", ["1 / 0", KILL])
def test_a_failure_names_what_it_opened_for_writing(worker, ending):
    outcome, log = worker.run_body(f"""
        import io, tempfile
        open("first", "a"), io.FileIO("second", "w"), os.open(b"third\\xff", os.O_RDWR | os.O_CREAT)
        open(__file__), open(os.devnull, "w"), tempfile.NamedTemporaryFile().close()
        {ending}
    """)
    names = [f"{worker.project.folder}/{name}" for name in ("third\\udcff", "second", "first")]
    assert outcome.error.endswith(f"opened for writing: {', '.join(names)}")
    assert "\n  ".join(names) in log
    assert not list(worker.project.folder.glob(".tidewheel/journals/*/*"))


def test_a_task_has_pythons_own_functions(worker):
    body = "return all(type(f) is type(len) for f in (open, os.open, os.close, os.replace))"
    assert worker.run_body(body)[0].xcoms["return_value"] == b"true"


def test_why_names_the_files(project):
    body = "open('half.csv', 'w'); 1 / 0"
    project.write("d.py", dag_source(body).replace("schedule=None", "schedule='@daily'"))
    project.run("dags", "backfill", "d", "-s", "2026-05-01", code=1)
    assert f"{project.folder}/half.csv" in project.run("why", "d", "2026-05-01", "t").stdout
