"""Print the shape of DAG files as JSON, using whichever `airflow` this interpreter has.

    python compatibility_probe.py FILE...

Each file is loaded in a process of its own, so that none depends on another.
"""

import importlib.util
import json
import os
import sys
import types

from airflow.models import DagBag


def shape_of(dag):
    return {
        "catchup": bool(dag.catchup),
        "tags": sorted(dag.tags or ()),
        "tasks": {
            task.task_id: {
                "downstream": sorted(task.downstream_task_ids),
                "trigger_rule": getattr(task.trigger_rule, "value", task.trigger_rule),
                "retries": task.retries,
            }
            for task in dag.tasks
        },
    }


def mount_examples(file):
    """Some examples import their neighbours, as part of Airflow's own package."""
    if importlib.util.find_spec("airflow.example_dags") is None:
        package = sys.modules["airflow.example_dags"] = types.ModuleType("airflow.example_dags")
        package.__path__ = [os.path.dirname(file)]


def load(file):
    mount_examples(file)
    bag = DagBag(dag_folder=file, safe_mode=False)
    error = next(iter(bag.import_errors.values()), None)
    return {
        "dags": {dag_id: shape_of(dag) for dag_id, dag in bag.dags.items()},
        "error": error and str(error).strip().splitlines()[-1],
    }


def load_in_child(file):
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.dup2(2, 1)
            with open(writer, "w") as pipe:
                json.dump(load(file), pipe)
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return json.loads(answer) if answer else {"dags": {}, "error": "the loader died"}


if __name__ == "__main__":
    print(json.dumps({file: load_in_child(file) for file in sys.argv[1:]}))
