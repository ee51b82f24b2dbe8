"""Record Airflow's answers, or shrink a difference. AIRFLOW2 and AIRFLOW3 name the environments."""

import argparse
import json
import os
import tempfile
from contextlib import closing

from tests.differential import answers, cases, live, ours, shrinking, source
from tests.differential.comparing import compare
from tests.support.project import Project
from tidewheel import settings
from tidewheel.store.database import Store


def record(version):
    """Ask for the answers that are missing, and drop those that no case needs."""
    wanted = [*map(cases.generate, answers.SEEDS[version])]
    wanted += [each["case"] for each in answers.regressions() if version in each["versions"]]
    known, kept = answers.stored(version), {}
    with closing(live.Airflow(version)) as airflow:
        for case in wanted:
            key = answers.digest(version, case)
            kept[key] = known.get(key) or json.dumps(airflow.answer(case), sort_keys=True)
    answers.save(version, kept)


def shrink(version, seed, name):
    with tempfile.TemporaryDirectory() as folder, closing(Project(folder)) as project:
        os.environ.update(project.env)
        tidewheel = ours.Tidewheel(project, Store(settings.reload()))
        with closing(live.Airflow(version)) as airflow:

            def difference(case):
                return compare(version, case, airflow.answer(case), tidewheel.answer(version, case))

            if not difference(case := cases.generate(seed)):
                raise SystemExit(f"Seed {seed} shows no difference from Airflow {version}.")
            case = shrinking.shrink(case, difference)
            print(source.render(case["dag"], version), *case["history"], difference(case), sep="\n")
    if name:
        with answers.REGRESSIONS.open("a") as file:
            print(json.dumps({"name": name, "versions": [version], "case": case}), file=file)
        record(version)


parser = argparse.ArgumentParser(prog="python -m tests.differential", description=__doc__)
commands = parser.add_subparsers(dest="command", required=True)
commands.add_parser("record")
shrinker = commands.add_parser("shrink")
shrinker.add_argument("version", type=int, choices=answers.SEEDS)
shrinker.add_argument("seed", type=int)
shrinker.add_argument("--name", help="keep the small case as a regression with this name")
arguments = parser.parse_args()
if arguments.command == "shrink":
    shrink(arguments.version, arguments.seed, arguments.name)
else:
    for each in answers.SEEDS:
        record(each)
