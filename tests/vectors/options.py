"""Seeded configurations. Run by Airflow's Python, it prints what `conf` answers under each.

python options.py COUNT
"""

import json
import os
import random
import sys
import tempfile
from pathlib import Path

VARIABLES = {"STAGE": "prod", "NESTED": "$STAGE/x", "HOME": "/home/ann"}
VALUES = [
    *("s3://$STAGE-data", "${STAGE}x", "$NESTED", "$UNSET", "$$STAGE", "~/x", "a~/x", "50%%off"),
    *("50%off", "%(base)s/x", "%(absent)s", "True", "t", "0", "yes", "False  # why", "7", "7 # c"),
    *("2.5", "3.0", "a, b,,c", "a ; b", '{"k": "$STAGE"}', '"quoted"', "", "one\n  two"),
]
COMMANDS = ["echo out", "printf 'a b%%%%'", "printf $STAGE", "true", "false"]
# Spellings of one option. The first is the one that is asked for.
OPTIONS = [
    ["my.key"],
    ["my.key", "My.key", "my.KEY", "DEFAULT.key"],
    ["database.sql_alchemy_conn", "core.sql_alchemy_conn"],
    ["core.sql_alchemy_conn", "database.sql_alchemy_conn"],
    ["sentry.sentry_dsn"],
]
GETTERS = ("get", "getboolean", "getint", "getfloat", "getjson")


def case(seed):
    pick = random.Random(seed)
    spellings = pick.choice(OPTIONS)
    sections, variables = {"my": {"base": "/b"}}, dict(VARIABLES)
    for number in range(pick.randint(1, 4)):
        section, key = pick.choice(spellings).split(".")
        suffix = pick.choice(["", "", "_cmd", "_secret"])
        value = pick.choice({"": VALUES, "_cmd": COMMANDS, "_secret": ["a", "none"]}[suffix])
        value += f"/{number}" if suffix == "_secret" else ""
        if pick.random() < 0.3:
            variables[f"AIRFLOW__{section}__{key}{suffix}".upper()] = value
        else:
            options = sections.setdefault(section, {})
            options.pop(key.swapcase() + suffix, None)
            options[key + suffix] = value
    text = "".join(
        f"[{section}]\n" + "".join(f"{key} = {value}\n" for key, value in options.items())
        for section, options in sections.items()
    )
    return {"file": text, "variables": variables, "asked": spellings[0].split(".")}


BACKEND = """
class Backend:
    def get_config(self, key):
        print("noise", file=__import__("sys").stderr)
        return None if key.startswith("none") else f"secret of {key} $STAGE"
"""


def answers(conf, asked):
    found = {}
    for getter in GETTERS:
        try:
            found[getter] = getattr(conf, getter)(*asked)
        except Exception:
            continue
    return found


if __name__ == "__main__":
    from airflow.configuration import AirflowConfigParser

    recorded = []
    with tempfile.TemporaryDirectory() as place:
        Path(place, "vault.py").write_text(BACKEND)
        sys.path.append(place)
        before = {**os.environ, "AIRFLOW__SECRETS__BACKEND": "vault.Backend"}
        for one in map(case, range(int(sys.argv[1]))):
            os.environ.clear()
            os.environ.update(before | one["variables"])
            conf = AirflowConfigParser()
            conf.read_string(one["file"])
            found = answers(conf, one["asked"])
            recorded.append(None if str(found.get("get")).startswith("sqlite:") else found)
    print(json.dumps(recorded))
