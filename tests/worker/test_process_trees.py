"""No process outlives its try, whoever is killed."""

import os
import random
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from tests.support.project import wait_until
from tests.worker.driver import dag_source, is_gone
from tidewheel.model import messages

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs subreapers")

LEAK = """
    plain = subprocess.Popen(["sleep", "600"]).pid
    daemon = ["sh", "-c", "sleep 600 >/dev/null 2>&1 & echo $!"]
    escaped = int(subprocess.check_output(daemon, start_new_session=True, env={}))
    print("pids", os.getpid(), plain, escaped, os.getppid())
"""
LEAK_AND_WAIT = LEAK + "    time.sleep(600)\n"


def start_leaking(worker):
    attempt = worker.start_body(LEAK_AND_WAIT)
    *tree, parent = worker.printed(attempt, "pids")
    return attempt, tree, parent


@pytest.mark.parametrize("ending", ["1 / 0", "os._exit(0)", "os.kill(os.getpid(), 9)"])
def test_leaked_processes_are_gone_when_a_failure_is_reported(worker, ending):
    attempt = worker.start_body(f"{LEAK}    {ending}")
    assert worker.end_of(attempt).result == "failed"
    assert all(map(is_gone, worker.printed(attempt, "pids")[:3]))


def test_a_success_ends_its_own_leaks_and_no_one_elses(worker):
    waiting, others, _ = start_leaking(worker)
    attempt = worker.start_body(LEAK)
    assert worker.end_of(attempt).result == "success"
    wait_until(lambda: all(map(is_gone, worker.printed(attempt, "pids")[:3])))
    assert not any(map(is_gone, others))
    os.kill(others[0], signal.SIGKILL)
    assert worker.end_of(waiting).result == "failed"


def test_a_killed_parent_interrupts_its_tries_and_is_replaced(worker):
    attempt, tree, parent = start_leaking(worker)
    os.kill(parent, signal.SIGKILL)
    assert worker.end_of(attempt).result == "interrupted"
    assert all(map(is_gone, tree))
    assert worker.run_body("pass")[0].result == "success"


def test_closing_the_socket_ends_everything(start_worker):
    worker = start_worker()
    attempt, _, _ = start_leaking(worker)
    everything = [process.pid for process in worker.descendants()]
    assert worker.close() == 0
    assert all(map(is_gone, everything))
    assert "cut off" in worker.log(attempt)


def test_a_killed_worker_takes_everything_with_it(start_worker):
    worker = start_worker()
    start_leaking(worker)
    everything = [process.pid for process in worker.descendants()]
    worker.process.kill()
    wait_until(lambda: all(map(is_gone, everything)))


def test_after_all_are_killed_only_a_namesake_ends_what_escaped(start_worker):
    worker = start_worker()
    _, (task, plain, escaped), parent = start_leaking(worker)
    for number in (signal.SIGSTOP, signal.SIGKILL):  # frozen first, so that neither tidies up
        os.kill(parent, number)
        os.kill(worker.process.pid, number)
    wait_until(lambda: is_gone(task) and is_gone(plain))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=worker.project.env) as bystander:
        for name in (None, "other"):
            start_worker(name).scan(only=())
        assert not is_gone(escaped)
        start_worker().scan(only=())
        assert is_gone(escaped)
        assert bystander.poll() is None


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 8))]
)
def test_every_try_ends_once_whatever_is_killed_or_stopped(start_worker, project, seed):
    chance = random.Random(seed)
    project.write("d.py", dag_source("Variable.get('any', 0)", top="sum(range(300_000))"))
    project.write("slow.py", dag_source("time.sleep(0.05)", "slow", top="import smtplib"))
    worker = start_worker(env={"TIDEWHEEL_KILL_GRACE": "0.1"})
    worker.send(messages.Scan(1, watch=True))
    running = []
    for _ in range(120):
        running.append(worker.start(chance.choice(["d", "slow"])))
        if chance.random() < 0.1:
            worker.send(messages.StopTry(chance.choice(running), "it was cleared"))
        if chance.random() < 0.08 and (processes := worker.descendants()):
            with suppress(psutil.NoSuchProcess):
                chance.choice(processes).kill()
        if len(running) > 6:
            worker.end_of(running.pop(0))
    for attempt in running:
        worker.end_of(attempt)
    wait_until(lambda: worker.run()[0].result == "success")
    assert not any(isinstance(message, messages.TryEnded) for message in worker.inbox)
    assert worker.close() == 0


def test_tries_leave_no_descriptors_behind(worker):
    process = psutil.Process(worker.process.pid)
    worker.run_body("pass")
    before = process.num_fds()
    for attempt in [worker.start() for _ in range(60)]:
        assert worker.end_of(attempt).result == "success"
    wait_until(lambda: process.num_fds() <= before + 4)
