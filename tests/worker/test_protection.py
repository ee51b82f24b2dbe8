import os
import signal
import textwrap

import pytest

from tests.support.project import wait_until
from tests.worker.driver import is_gone

OLD = b"the previous content\n" * 1000
KILL = "os.kill(os.getpid(), 9)"
HALF_WRITTEN = """
    with open("out.csv", "w") as file:
        file.write("half")
        file.flush()
        print("writing", os.getpid(), os.getppid())
        time.sleep(600)
"""


@pytest.fixture
def out(worker):
    path = worker.project.folder / "out.csv"
    path.write_bytes(OLD)
    return path


@pytest.mark.parametrize("ending", ["1 / 0", KILL])
@pytest.mark.parametrize(
    "opening",
    [
        "with open('out.csv', 'w') as f:",
        "with open(b'out.csv', 'wb', buffering=0) as f:",
        "with Path('out.csv').open('w+') as f:",
        "with gzip.open('out.csv', 'wt') as f:",
        "with os.fdopen(os.open('out.csv', os.O_WRONLY | os.O_TRUNC), 'w') as f:",
        "with open('out.csv', 'w', opener=os.open) as f:",
        "for f in [open('out.csv', 'w')]:",
    ],
)
def test_a_torn_file_gets_its_content_back(worker, out, opening, ending):
    before = out.stat()
    data = "b'half'" if "'wb'" in opening else "'half'"
    body = f"{opening}\n    f.write({data}); f.flush(); {ending}"
    outcome, log = worker.run_body(body, top="import gzip")
    after = out.stat()
    assert outcome.result == "failed"
    assert out.read_bytes() == OLD
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert f"{out} half written, so its previous content was restored" in log


def test_the_torn_version_is_kept_with_the_log(worker, out):
    link = out.with_name("link.csv")
    link.hardlink_to(out)
    attempt = worker.start_body(HALF_WRITTEN, timeout=0.5)
    assert worker.end_of(attempt).result == "failed"
    (kept,) = worker.log_path(attempt).with_suffix(".torn").iterdir()
    assert kept.read_text() == "half"
    assert str(kept) in worker.log(attempt)
    assert link.read_bytes() == OLD


def test_a_write_that_fails_while_the_file_closes(worker, out):
    outcome, _ = worker.run_body("""
        import resource
        with open("out.csv", "w") as f:
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
            f.write("x" * 200)
    """)
    assert "File too large" in outcome.error
    assert out.read_bytes() == OLD


@pytest.mark.parametrize("module", ["bz2", "lzma", "tarfile", "codecs"])
def test_the_standard_librarys_own_openers(worker, out, module):
    worker.run_body(f"import {module}; f = {module}.open('out.csv', 'w'); {KILL}")
    assert out.read_bytes() == OLD


def test_a_torn_new_file_is_removed(worker):
    worker.run_body("with open('new.csv', 'w') as f: f.write('half'); 1 / 0")
    assert not (worker.project.folder / "new.csv").exists()


STAYS = {
    "checkpoint": "Path('out.csv').write_text('whole')",
    "never closed by name": "open('out.csv', 'w').write('whole')",
    "error report": """
        try:
            1 / 0
        except ZeroDivisionError:
            with open('out.csv', 'w') as f:
                f.write('whole')
    """,
    "torn, then written again": """
        try:
            with open('out.csv', 'w') as f:
                1 / 0
        except ZeroDivisionError:
            pass
        Path('out.csv').write_text('whole')
    """,
    "checkpoint, then torn": """
        Path('out.csv').write_text('whole')
        f = open('out.csv', 'w')
    """,
    "descriptor": """
        fd = os.open('out.csv', os.O_WRONLY | os.O_TRUNC)
        os.write(fd, b'whole')
        os.close(fd)
    """,
    "file handler": """
        handler = logging.FileHandler('out.csv', 'w')
        handler.terminator = ''
        handler.emit(logging.makeLogRecord({'msg': 'whole'}))
    """,
    "stream handler": """
        handler = logging.StreamHandler(open('out.csv', 'w'))
        handler.terminator = ''
        handler.emit(logging.makeLogRecord({'msg': 'whole'}))
    """,
    "rewritten by another": """
        f = open('out.csv', 'w')
        f.write('torn so far'); f.flush()
        os.system('printf whole > out.csv')
    """,
    "replaced by another": """
        f = open('out.csv', 'w')
        os.system('printf whole > new && mv new out.csv')
    """,
}


@pytest.mark.parametrize("ending", ["1 / 0", KILL])
@pytest.mark.parametrize("case", STAYS)
def test_what_is_whole_stays(worker, out, case, ending):
    body = f"{textwrap.dedent(STAYS[case])}\n{ending}"
    outcome, log = worker.run_body(body, top="import logging")
    assert "ZeroDivisionError" in outcome.error or "SIGKILL" in outcome.error, log
    assert out.read_text() == "whole"


def test_a_success_undoes_nothing_and_leaves_no_journal(worker, out):
    body = "sys.kept = open('out.csv', 'w'); sys.kept.write('whole'); sys.kept.flush()"
    assert worker.run_body(body)[0].result == "success"
    assert out.read_text() == "whole"
    assert not list(worker.project.folder.glob(".tidewheel/journals/*/*"))


def test_files_outside_the_working_folder_are_left(worker, tmp_path):
    worker.run_body(f"with open('{tmp_path}/out', 'w') as f: f.write('half'); 1 / 0")
    assert (tmp_path / "out").read_text() == "half"


def test_a_subprocess_that_writes_to_the_tasks_file(worker, out):
    worker.run_body("""
        with open("out.csv", "w") as f:
            subprocess.run("echo half; exit 1", shell=True, stdout=f, check=True)
    """)
    assert out.read_bytes() == OLD


def test_open_still_behaves_as_the_built_in(worker):
    outcome, log = worker.run_body("""
        import inspect, io, pickle, shutil
        class Holder:
            opener = open
        with Holder().opener(file="a.txt", mode="w") as f:
            assert type(f) is io.TextIOWrapper
        assert pickle.loads(pickle.dumps(open)) is open is io.open
        assert "encoding" in inspect.signature(open).parameters
        shutil.copy("a.txt", "b.txt")
        open(os.devnull, "w").close()
    """)
    assert outcome.result == "success", log


@pytest.mark.parametrize(("newer", "expected"), [(None, OLD), (b"newer result", b"newer result")])
def test_the_journal_survives_a_kill_of_everything(start_worker, project, newer, expected):
    out = project.folder / "out.csv"
    out.write_bytes(OLD)
    worker = start_worker()
    attempt = worker.start_body(HALF_WRITTEN)
    task, parent = worker.printed(attempt, "writing")
    os.kill(worker.process.pid, signal.SIGSTOP)
    for pid in (task, parent, worker.process.pid):
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: is_gone(task))
    start_worker(None).scan(only=())
    assert out.read_bytes() == b"half"
    if newer:
        out.write_bytes(newer)
    start_worker().scan(only=())
    assert out.read_bytes() == expected
    assert "half written" in worker.log(attempt)


def test_losing_the_scheduler_undoes_writes_at_once(start_worker, project):
    (project.folder / "out.csv").write_bytes(OLD)
    worker = start_worker()
    worker.printed(worker.start_body(HALF_WRITTEN), "writing")
    worker.close()
    assert (project.folder / "out.csv").read_bytes() == OLD


def test_protection_can_be_turned_off(start_worker, project):
    worker = start_worker(env={"TIDEWHEEL_PROTECT_OUTPUTS": "false"})
    worker.run_body("with open('out.csv', 'w') as f: f.write('half'); 1 / 0")
    assert (project.folder / "out.csv").read_text() == "half"


def test_a_killed_atomic_write_leaves_nothing_behind(worker, out):
    _, log = worker.run_body(f"""
        import tidewheel
        with tidewheel.atomic_path("out.csv") as staged:
            staged.write_text("half")
            print("staged", staged)
            {KILL}
    """)
    assert out.read_bytes() == OLD
    assert not os.path.exists(os.path.dirname(log.partition("staged ")[2].splitlines()[0]))
