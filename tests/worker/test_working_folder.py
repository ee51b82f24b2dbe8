DAG_FILE = """
    import os
    from datetime import datetime
    from pathlib import Path
    from airflow import DAG
    from airflow.operators.python import PythonOperator

    os.chdir("reports")

    def finish(context):
        Path("callback").touch()

    start = datetime(2026, 1, 1)
    with DAG("moved", schedule="@daily", start_date=start, on_success_callback=finish):
        PythonOperator(task_id="write", python_callable=lambda: Path("task").touch())
"""


def test_a_task_runs_in_the_folder_that_its_file_changed_to(project):
    (reports := project.folder / "reports").mkdir()
    project.write("moved.py", DAG_FILE)
    project.run("dags", "backfill", "moved", "-s", "2026-01-01", "-e", "2026-01-01")
    assert {path.name for path in reports.iterdir()} == {"task", "callback"}
