"""tidewheel beside itself with every shortcut off: a new interpreter a try, and every file parsed.

A seed makes DAG files out of readings of the world. The world changes between rounds, and what
each parse and each try has read must be the same on both sides.
"""

import json
import random
import sqlite3
from contextlib import closing

import pytest

from tests.support.project import Project
from tests.worker.driver import HEADER, LISTED_NAME, Driver

TRIES, ROUNDS = 3, 3
# The imports, and an expression. These give the number of the round, in some form.
OF_THE_WORLD = [
    ("", "open('config.txt').read()"),
    ("import yaml", "yaml.load(open('config.txt'), yaml.CSafeLoader)"),
    ("import glob", "len(glob.glob('teams/*/config.yaml'))"),
    ("", "len(list(Path('teams').rglob('*.yaml')))"),
    ("", "[os.path.lexists(f'teams/{n}/config.yaml') for n in range(3)]"),
    ("", "sum(1 for _ in os.walk('teams'))"),
    ("", "Path('current').resolve().name"),
    ("", "os.readlink('current')"),
    ("", "Path('current/config.yaml').read_text()"),
    ("", "os.listdir('current')"),
    ("", "os.path.getsize('rows.csv')"),
    ("import sqlite3", "sqlite3.connect('db.sqlite').execute('select n from t').fetchall()"),
    ("import duckdb", "duckdb.connect().sql('select count(*) from \"rows.csv\"').fetchall()"),
    ("import pandas as pd", "len(pd.read_csv('rows.csv'))"),
    ("from pyarrow import csv", "csv.read_csv('rows.csv').num_rows"),
    ("import pyarrow", "pyarrow.OSFile('config.txt').read()"),
    ("import numpy", "numpy.fromfile('config.txt', 'u1').tolist()"),
    ("import ctypes", "ctypes.CDLL(None).access(b'teams/1', 0)"),
    ("", "subprocess.check_output(['cat', 'config.txt'])"),
    ("import in_house", "in_house.VERSION"),
    ("import in_house", "in_house.CONFIG"),
    ("from in_house import read", "read()"),
    (f"import {LISTED_NAME} as listed", "listed.VERSION"),
    (f"import sets_variable, {LISTED_NAME} as listed", "listed.THREADS"),
    ("import importlib.metadata as m", "m.version('in_house')"),
    ("import helper", "helper.VALUE"),
    ("", "Variable.get('round')"),
]
# These never repeat.
UNIQUE = [
    ("", "time.time_ns()"),
    ("", "os.getpid() + time.monotonic()"),
    ("from datetime import datetime", "datetime.now()"),
    ("import pendulum", "pendulum.now()"),
    ("import pandas as pd", "pd.Timestamp.now()"),
    ("from functools import partial", "partial(time.time)()"),
    ("import random", "random.random()"),
    ("import secrets", "secrets.token_hex()"),
    ("import tempfile", "tempfile.mktemp()"),
    ("import uuid", "uuid.uuid1()"),
    ("import numpy.random", "numpy.random.rand()"),
    ("import numpy", "numpy.random.default_rng().random()"),
    ("import pandas", "pandas.Series(range(9999)).sample(4).tolist()"),
    ("import in_house", "in_house.ID"),
    (f"import {LISTED_NAME} as listed", "listed.generator.random()"),
]
LIBRARY = """
import os, random, uuid
{parts}
VERSION, THREADS, generator = {number}, os.getenv("THREADS"), random.Random()
"""
IN_HOUSE = "def read(): return open('config.txt').read()\nID, CONFIG = uuid.uuid4(), read()"


def dag_file(name, imports, reading, chance):
    """The reading is made as the file loads, or in the task."""
    is_at_top = chance.random() < 0.75
    return (
        f"{HEADER}{imports if is_at_top or chance.random() < 0.5 else ''}\n"
        f"AT_TOP = {f'str({reading})' if is_at_top else None}\n"
        f"def work():\n    {imports}\n    return AT_TOP or str({reading})\n"
        f"with DAG({name!r}, schedule=None, description=AT_TOP):\n"
        "    PythonOperator(task_id='t', python_callable=work)\n"
    )


def change_the_world(project, number):
    folder, site = project.folder, project.folder / "site-packages"
    (folder / "config.txt").write_text(str(number))
    (folder / "rows.csv").write_text("n\n" + "1\n" * (number + 1))
    (team := folder / "teams" / str(number)).mkdir()
    (team / f"only-{number}").touch()
    (team / "config.yaml").write_text(str(number))
    (folder / "next").symlink_to(team.relative_to(folder))
    (folder / "next").rename(folder / "current")
    with closing(sqlite3.connect(folder / "db.sqlite", isolation_level=None)) as db:
        db.executescript(f"drop table if exists t; create table t as select {number} as n")
    project.write("helper.py", f"VALUE = {number}")
    project.write("sets_variable.py", "import os; os.environ['THREADS'] = '4'" * (number % 2))
    if number % 2:  # installing makes every file be parsed again, which could hide a fault
        return
    for name, more in ((LISTED_NAME, ""), ("in_house", IN_HOUSE)):
        (site / name).mkdir(exist_ok=True)
        for part in range(50):
            (site / name / f"part{part}.py").touch()
        parts = "\n".join(f"from . import part{part}" for part in range(50))
        source = LIBRARY.format(parts=parts, number=10**number)
        (site / name / "__init__.py").write_text(source + more)
        info = next(site.glob(f"{name}-*"), site / f"{name}-new")
        info.mkdir(exist_ok=True)
        (info / "METADATA").write_text(f"Name: {name}\nVersion: {number}\n")
        info.rename(site / f"{name}-{number}.dist-info")


def observe(folder, files, *, takes_shortcuts):
    project = Project(folder, TIDEWHEEL_REPARSE_INTERVAL="0", TIDEWHEEL_PARSE_TIMEOUT="120")
    project.env["TIDEWHEEL_START_METHOD"] = "fork" if takes_shortcuts else "spawn"
    project.env["PYTHONPATH"] = str(folder / "site-packages")
    for made in ("site-packages", "teams"):
        (folder / made).mkdir()
    for name, source in files.items():
        project.write(f"{name}.py", source)
    seen, described = {name: [] for name in files}, {}
    with closing(Driver(project)) as worker:
        for number in range(ROUNDS):
            change_the_world(project, number)
            worker.variables["round"] = str(number)
            only = None if takes_shortcuts else tuple(f"{name}.py" for name in files)
            for parsed in worker.scan(only=only).values():
                assert parsed.file.error is None
                described |= {dag.dag_id: dag.description for dag in parsed.dags}
            for name in files:
                tries = [worker.start(name) for _ in range(TRIES)]
                values = [json.loads(worker.end_of(one).xcoms["return_value"]) for one in tries]
                seen[name] += [described[name], *values]
    return seen


def comparable(seen):
    return {name: len(set(one)) if "unique" in name else one for name, one in seen.items()}


@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    ("seed", "share"),
    [(0, 0.04), *(pytest.param(seed, 1, marks=pytest.mark.slow) for seed in (1, 2))],
)
def test_no_task_can_tell(tmp_path, seed, share):
    chance = random.Random(seed)
    files = {
        f"{kind}_{number}": dag_file(f"{kind}_{number}", *reading, chance)
        for kind, readings in (("world", OF_THE_WORLD), ("unique", UNIQUE))
        for number, reading in chance.sample([*enumerate(readings)], round(len(readings) * share))
    }
    usual = observe(tmp_path / "usual", files, takes_shortcuts=True)
    plain = observe(tmp_path / "plain", files, takes_shortcuts=False)
    assert [files[name] for name in files if len(set(plain[name]) - {None}) < 2] == []
    assert comparable(usual) == comparable(plain)
