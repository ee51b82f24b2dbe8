"""Trigger this to see a task's output arrive in the pipeline's data/out/, on the host."""

from pathlib import Path

from airflow.sdk import dag, task


@dag(schedule=None, is_paused_upon_creation=False)
def hello():
    @task
    def write_greeting(run_id=None):
        folder = Path("data/out")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "hello.txt").write_text(f"Hello from {run_id}\n")

    write_greeting()


hello()
