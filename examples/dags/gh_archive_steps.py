"""The work of the GH Archive pipeline, as plain functions that can be tested on their own."""

import csv
import gzip
import json
import logging
import random
import shutil
from collections import Counter
from datetime import datetime
from pathlib import Path
from urllib.request import Request, urlopen

from tidewheel import atomic_path

log = logging.getLogger(__name__)

SAMPLE_WEIGHTS = {
    "PushEvent": 60,
    "CreateEvent": 12,
    "PullRequestEvent": 9,
    "IssueCommentEvent": 7,
    "WatchEvent": 7,
    "IssuesEvent": 3,
    "ForkEvent": 2,
}


def archive_name(hour: datetime) -> str:
    """GH Archive writes the hour with no leading zero."""
    return f"{hour:%Y-%m-%d}-{hour.hour}.json.gz"


def download_hour(hour: datetime, folder: Path, archive_url: str) -> Path:
    url = f"{archive_url.rstrip('/')}/{archive_name(hour)}"
    target = folder / "events" / archive_name(hour)
    log.info("Downloading %s", url)
    request = Request(url, headers={"User-Agent": "tidewheel-example"})
    with (
        urlopen(request, timeout=60) as response,
        atomic_path(target) as partial,
        open(partial, "wb") as file,
    ):
        shutil.copyfileobj(response, file)
        if response.length:
            raise ConnectionError(f"The download of {url} ended {response.length} bytes early.")
    return target


def generate_hour(hour: datetime, folder: Path) -> Path:
    """Make up an hour of events in the archive's format. The same hour gives the same events."""
    chance = random.Random(archive_name(hour))
    total = chance.randint(800, 1200) + 60 * (12 - abs(hour.hour - 14))
    kinds = chance.choices(list(SAMPLE_WEIGHTS), list(SAMPLE_WEIGHTS.values()), k=total)
    target = folder / "events" / archive_name(hour)
    with atomic_path(target) as partial, gzip.open(partial, "wt", encoding="utf-8") as file:
        file.writelines(json.dumps({"type": kind, "sample": True}) + "\n" for kind in kinds)
    log.info("Generated %d sample events for %s. They are not real.", total, hour)
    return target


def count_by_type(events_file: Path, hour: datetime, folder: Path) -> int:
    """Write the hour's CSV file, and return how many events it had."""
    with gzip.open(events_file) as lines:
        counts = Counter(json.loads(line)["type"] for line in lines if line.strip())
    target = folder / "counts" / f"{hour:%Y-%m-%dT%H}.csv"
    with atomic_path(target) as partial, open(partial, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["hour", "type", "events"])
        writer.writerows((f"{hour:%Y-%m-%d %H:00:00}", *row) for row in counts.most_common())
    log.info("Counted %d events into %s", counts.total(), target)
    return counts.total()


def summarize(folder: Path) -> None:
    """Rebuild summary.duckdb from every hour that has been counted."""
    import duckdb  # here, so that loading the DAG file stays quick

    with atomic_path(folder / "summary.duckdb") as partial, duckdb.connect(partial) as db:
        db.execute(
            """
            CREATE TABLE hourly AS FROM read_csv(
                ?, header = true, columns = {hour: 'TIMESTAMP', type: 'TEXT', events: 'BIGINT'}
            )
            """,
            [str(folder / "counts" / "*.csv")],
        )
        db.execute(
            """
            CREATE TABLE by_type AS
            SELECT type, sum(events) AS events, count(*) AS hours
            FROM hourly GROUP BY type ORDER BY events DESC
            """
        )
        for kind, events, hours in db.execute("FROM by_type").fetchall():
            log.info("%-30s %9d events in %d hours", kind, events, hours)
