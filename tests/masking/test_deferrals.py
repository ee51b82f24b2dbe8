DAG_FILE = """
    from datetime import datetime
    from airflow import DAG
    from airflow.models import BaseOperator, Variable
    from airflow.triggers.base import BaseTrigger, TriggerEvent

    class Polling(BaseTrigger):
        def __init__(self, url):
            super().__init__()
            self.url = url

        def serialize(self):
            return f"{__name__}.Polling", {"url": self.url}

        async def run(self):
            self.log.info("polling %s", self.url)
            yield TriggerEvent(self.url)

    class Job(BaseOperator):
        def execute(self, context):
            trigger = Polling("http://jobs/?key=" + Variable.get("api_token"))
            kwargs = {"key": Variable.get("secret")}
            self.defer(trigger=trigger, method_name="finish", kwargs=kwargs)

        def finish(self, context, event, key):
            raise ValueError(f"{event} refused {key}")

    with DAG("jobs", schedule="@daily", start_date=datetime(2026, 1, 1)):
        Job(task_id="job")
"""


def test_a_secret_stays_masked_in_the_trigger_and_in_the_resumed_task(project):
    project.write("jobs.py", DAG_FILE)
    project.env["AIRFLOW__SECRETS__BACKEND"] = (
        "airflow.secrets.local_filesystem.LocalFilesystemBackend"
    )
    project.env["AIRFLOW__SECRETS__BACKEND_KWARGS"] = '{"variables_file_path": "v.json"}'
    (project.folder / "v.json").write_text('{"api_token": "hunter22", "secret": "hunter\\"33"}')

    said = project.run("dags", "backfill", "jobs", "-s", "2026-01-01", "-e", "2026-01-01", code=1)

    (log,) = (path.read_text() for path in project.folder.glob(".tidewheel/logs/*/*.log"))
    assert "polling http://jobs/?key=***" in log
    assert "http://jobs/?key=*** refused ***" in log
    assert "hunter" not in log + said.stdout + said.stderr
