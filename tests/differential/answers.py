"""Airflow's recorded answers, each under a digest of all that Airflow was given."""

import hashlib
import json
import lzma
from functools import cache
from pathlib import Path

from tests.differential import history, source

HERE = Path(__file__).parent
REGRESSIONS = HERE / "regressions.jsonl"
SEEDS = {2: range(1000), 3: range(1000)}  # by Airflow's major version


def regressions():
    """Each has a name, versions and a case, and if it is a known difference, that as `known`."""
    return [json.loads(line) for line in REGRESSIONS.read_text().splitlines()]


def digest(version, case):
    dags = [case["dag"], *(step["dag"] for step in case["history"] if "dag" in step)]
    given = [history.PROBE.read_text(), [source.render(dag, version) for dag in dags], case]
    return hashlib.sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()[:16]


def _file(version):
    return HERE / "recorded" / f"airflow{version}.txt.xz"


@cache
def stored(version):
    """By digest, the answer as JSON."""
    lines = lzma.decompress(_file(version).read_bytes()).decode().splitlines()
    return dict(line.split(" ", 1) for line in lines)


def recorded(version, case):
    answer = stored(version).get(digest(version, case))
    assert answer, (
        "No answer is recorded for this DAG and history. After changing the generator, the probe "
        "or a regression, run: python -m tests.differential record"
    )
    return json.loads(answer)


def save(version, answers):
    text = "".join(f"{key} {answer}\n" for key, answer in answers.items())
    _file(version).write_bytes(lzma.compress(text.encode()))
    stored.cache_clear()
