"""Count GitHub's public events by type, an hour at a time.

Each run fetches one hour, writes its counts to a CSV file, and rebuilds a DuckDB summary of all
the hours so far. Every file is written through `atomic_path`, so none is ever seen half written.

- `gh_archive_sample` works on **generated sample events**, not real ones, and starts at once.
- `gh_archive` downloads the real hours from GH Archive, and stays paused until you unpause it.
"""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import gh_archive_steps as steps
from airflow import DAG
from airflow.decorators import task

ARCHIVE_URL = os.environ.get("GH_ARCHIVE_URL", "https://data.gharchive.org")
FIRST_HOUR = datetime(2025, 1, 6, tzinfo=UTC)


def hourly_pipeline(dag_id, *, is_sample, hours, description):
    folder = Path("data/out", "sample" if is_sample else "real")  # under the project folder

    @task
    def fetch(data_interval_start=None):
        if is_sample:
            return str(steps.generate_hour(data_interval_start, folder))
        return str(steps.download_hour(data_interval_start, folder, ARCHIVE_URL))

    @task
    def count(events_file, data_interval_start=None):
        return steps.count_by_type(Path(events_file), data_interval_start, folder)

    # One at a time, so that an older summary never replaces a newer one.
    @task(max_active_tis_per_dag=1)
    def summarize():
        steps.summarize(folder)

    with DAG(
        dag_id,
        description=description,
        doc_md=__doc__,
        schedule="@hourly",
        start_date=FIRST_HOUR,
        end_date=FIRST_HOUR + timedelta(hours=hours - 1),
        catchup=True,
        max_active_runs=2,
        default_args={"retries": 2, "retry_delay": timedelta(seconds=30)},
        is_paused_upon_creation=not is_sample,
        tags=["example", "sample data" if is_sample else "real data"],
    ) as dag:
        count(fetch()) >> summarize()
    return dag


sample = hourly_pipeline(
    "gh_archive_sample", is_sample=True, hours=48, description="Generated sample events, by hour"
)
real = hourly_pipeline(
    "gh_archive", is_sample=False, hours=3, description="Unpause to download three real hours"
)
