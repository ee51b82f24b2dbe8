DAG_FILE = """
    import io, sys
    from datetime import datetime
    from airflow import DAG
    from airflow.decorators import task

    with DAG("streams", schedule="@daily", start_date=datetime(2026, 1, 1)):
        @task
        def speak():
            sys.stdout.reconfigure(encoding="utf-8")
            print("reconfigured")
            sys.stderr = io.TextIOWrapper(sys.stderr.buffer, encoding="utf-8")
            print("wrapped", file=sys.stderr)

        speak()
"""


def test_a_task_may_set_up_its_streams_when_the_schedulers_are_a_file(project):
    project.write("streams.py", DAG_FILE)
    backfill = project.start("dags", "backfill", "streams", "-s", "2026-01-01", "-e", "2026-01-01")
    assert backfill.wait() == 0, backfill.output.read_text()
    (log,) = project.folder.glob(".tidewheel/logs/*/*.log")
    assert "reconfigured\nwrapped\n" in log.read_text()
