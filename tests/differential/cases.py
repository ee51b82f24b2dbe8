"""Cases from a seed. A case is plain JSON: a DAG, and a history of what people do to it.

Anything in it may be deleted and leave a valid case, since what names a missing task is passed
over. Edits and the shrinker rely on that.
"""

from copy import deepcopy
from random import Random

RULES = [
    *["all_done", "all_done", "none_failed", "none_failed", "none_failed_min_one_success"],
    *["all_failed", "all_skipped", "none_skipped", "always", "all_done_min_one_success"],
    *["one_success", "one_failed", "one_done"],
]
KINDS = {
    "function": 36,
    "operator": 14,
    "python": 5,
    "bash": 3,
    "empty": 5,
    "branch": 10,
    "short_circuit": 8,
    "sensor": 7,
    "deferring": 7,
}
MAPPABLE = {"function", "operator", "sensor", "deferring", "short_circuit", "branch"}
VALUES = ["text"] * 8 + ["none", "none", "zero", "blank", "dict", "tuple", "moment", "list2"]
LISTS = ["list1", "list2", "list2", "list3", "list3"] * 4 + [
    "list0",
    "list0",
    "dict",
    "none",
    "text",
]
TEMPLATES = [
    "{{ ds }} {{ ts_nodash }} {{ macros.ds_add(ds, -1) }}",
    "{{ run_id }} {{ task.task_id }} {{ ti.map_index }}",
    "{{ params.colour }} {{ dag_run.conf.get('colour') }}",
    "{{ params.size + 1 }}",
    "{{ [params.size, params.colour] }}",
    "{{ dag_run.conf['colour'] }}",
    "{{ ti.xcom_pull(task_ids='TASK') | plain }}",
    "{{ ti.xcom_pull(task_ids='TASK', key='note') | plain }}",
    "{{ ti.xcom_pull(task_ids=['TASK']) | plain }}",
    "{{ ti.xcom_pull('TASK') or 'nothing' if ti.xcom_pull('TASK') is string else 'no text' }}",
]


def generate(seed):
    random = Random(seed)
    dag = _dag(random)
    return {"dag": dag, "history": _history(random, dag)}


def _some(random, **candidates):
    """Each candidate is a chance and a value. Those that come up are kept."""
    return {name: value for name, (odds, value) in candidates.items() if random.random() < odds}


def _dag(random):
    dag = {"tasks": [], **_some(random, native=(0.12, True), callbacks=(0.2, True))}
    size = random.randint(3, 9)
    first = random.randrange(size - 1) if random.random() < 0.45 else size
    members = range(first, first + random.randint(1, 3))
    for number in range(size):
        if number == first:
            dag["group"] = {"after": _earlier(random, dag, random.choice([0, 0, 1]))}
            if random.random() < 0.8:
                dag["group"]["over"] = _map_input(random, dag)
        dag["tasks"].append(_task(random, dag, f"t{number}", number in members))
    if random.random() < 0.25:
        _add_setup(random, dag)
    for task in dag["tasks"]:
        _add_choices_and_pulls(random, dag, task)
    if random.random() < 0.04:
        dag["fail_fast"] = True
    return dag


def _earlier(random, dag, count):
    """Tasks defined so far, and most often the latest."""
    names = [task["id"] for task in dag["tasks"]]
    weights = [1 + place**2 for place in range(len(names))]
    return sorted(set(random.choices(names, weights, k=count))) if names else []


def _map_input(random, dag):
    """A literal list, or outputs of earlier tasks, which are changed to return lists."""
    producers = [task for task in dag["tasks"] if task["kind"] in ("function", "operator")]
    if not producers or random.random() < 0.25:
        return {"literal": random.choice([0, 1, 2, 2, 2, 3, 3])}
    how = random.choice(["whole"] * 7 + ["map", "filter", "zip", "zip_longest", "concat"])
    chosen = random.choices(producers, k=2 if how in ("zip", "zip_longest", "concat") else 1)
    for task in chosen:
        if "expand" not in task:
            task["returns"] = random.choices(LISTS, k=3)
            task.pop("multiple_outputs", None)
    return {"of": [task["id"] for task in chosen], "how": how}


def _task(random, dag, name, in_group):
    (kind,) = random.choices(list(KINDS), list(KINDS.values()))
    task = {"id": name, "kind": kind, "priority": random.randrange(50)}
    task["after"] = _earlier(random, dag, random.choice([0, 1, 1, 1, 1, 2, 2, 3]))
    if in_group:
        task["in_group"] = True
    elif "group" in dag and random.random() < 0.3:
        task["after"].append("group")
    task |= _some(
        random,
        rule=(0.45 if task["after"] else 0.05, random.choice(RULES)),
        retries=(0.2, random.choice([1, 1, 2])),
    )
    if kind == "empty":
        return task

    outcomes = ["ok"] * 6 + ["fail"] * 3 + ["skip", "skip", "abort"]
    if kind in ("sensor", "deferring"):
        task["script"] = [*random.choices(["wait", "wait", "ok"], k=2), random.choice(outcomes)]
    elif random.random() < (0.7 if "retries" in task else 0.25):
        task["script"] = random.choices(outcomes, k=random.randint(1, 3))
    task["returns"] = random.choices(VALUES, k=random.randint(1, 2))
    task |= _some(random, pushes=(0.25, True), no_xcom=(0.04, True))
    if kind == "short_circuit":
        task["returns"] = random.choices(["text", "text", "text", "zero", "none"], k=3)
        task |= _some(random, respects_rules=(0.5, True))
    elif kind == "sensor":
        task |= _some(random, reschedule=(0.7, True), soft_fail=(0.3, True), timeout=(0.2, True))
    elif kind == "deferring":
        task |= _some(random, broken_trigger=(0.12, True))
    elif kind == "function" and random.random() < 0.12:
        task |= {"multiple_outputs": True, "returns": random.choices(["dict"] * 5 + ["none"], k=2)}

    if kind != "bash" and (sources := _earlier(random, dag, random.choice([0, 1]))):
        key = random.choice([None] * 12 + ["note", "left"])
        producer = next(each for each in dag["tasks"] if each["id"] == sources[0])
        if "multiple_outputs" in producer or "pushes" in producer:
            key = random.choice([None, "left" if "multiple_outputs" in producer else "note"])
        task["argument"] = {"of": sources[0], **({"key": key} if key else {})}
        task["argument"] |= _some(random, nested=(0.2, True))
    is_in_mapped_group = in_group and "over" in dag["group"]
    if is_in_mapped_group:
        task |= _some(random, takes_item=(0.6, True))
    elif kind in MAPPABLE and random.random() < (0.33 if kind in ("function", "operator") else 0.1):
        task["expand"] = [_map_input(random, dag) for _ in range(random.choice([1] * 7 + [2]))]
        task |= _some(random, as_kwargs=(0.15, True))
    return task


def _add_setup(random, dag):
    """A setup, a teardown or a pair of them, around what lies between."""
    tasks = dag["tasks"]
    first, last = sorted(random.sample(range(len(tasks)), 2))
    setup, teardown = tasks[first], tasks[last]
    roles = random.choice([("setup", "teardown")] * 4 + [("setup",), ("teardown",)])
    if "setup" in roles:
        setup["role"] = "setup"
        if last - first > 1:
            tasks[first + 1]["after"].append(setup["id"])
            teardown["after"].append(tasks[last - 1]["id"])
        teardown["after"].append(setup["id"])
    if "teardown" in roles:
        teardown["role"] = random.choice(["teardown"] * 3 + ["deciding_teardown"])
        teardown.pop("rule", None)


def _add_choices_and_pulls(random, dag, task):
    """What may name any task, a later one too."""
    names = [each["id"] for each in dag["tasks"]]
    if task["kind"] == "branch":
        children = [each["id"] for each in dag["tasks"] if task["id"] in each["after"]]
        task["follows"] = [
            [child for child in children if random.random() < 0.6]
            for _ in range(random.randint(1, 3))
        ]
    if task["kind"] == "empty":
        return
    likely = names + [name for name in task["after"] if name != "group"] * 4
    if task["kind"] == "bash" or random.random() < 0.3:
        task["template"] = {"text": random.choice(TEMPLATES), "of": random.choice(likely)}
    if random.random() < 0.45:
        task["pulls"] = [_pull(random, likely) for _ in range(random.randint(1, 2))]


def _pull(random, names):
    one, several = random.choice(names), random.sample(sorted(set(names)), random.randint(1, 2))
    return _some(
        random,
        task_ids=(0.93, random.choice([one, one, several])),
        key=(0.25, random.choice(["note", "note", "left"])),
        map_indexes=(0.2, random.choice([0, 1, -1, [0, 1], [2, 0]])),
        default=(0.15, "default"),
        include_prior_dates=(0.1, True),
    )


def _history(random, dag):
    history, runs = [_trigger(random, dag)], 1
    for _ in range(random.randint(1, 3)):
        (verb,) = random.choices(["clear", "mark", "trigger", "edit"], [48, 22, 8, 22])
        if verb == "edit":
            dag = _edited(random, dag)
            history.append({"do": "edit", "dag": dag})
            verb = random.choice(["clear"] * 4 + ["trigger"])
        if verb == "trigger":
            history.append(_trigger(random, dag))
            runs += 1
        else:
            step = (_clear if verb == "clear" else _mark)(random, dag)
            history.append(step | {"run": random.randrange(runs)} | _interruption(random, dag))
    return history


def _trigger(random, dag):
    conf = _some(random, colour=(0.6, "red"), size=(0.3, 7))
    return {"do": "trigger", "conf": conf, **_interruption(random, dag)}


def _target(random, dag):
    task = random.choice(dag["tasks"][: random.randint(2, 9)])
    may_be_mapped = "expand" in task or "in_group" in task
    return {"task": task["id"], **_some(random, index=(0.4 * may_be_mapped, random.randrange(2)))}


def _clear(random, dag):
    if random.random() < 0.18:
        return {"do": "clear", **_some(random, only_failed=(0.35, True))}
    flags = _some(random, downstream=(0.7, True), upstream=(0.15, True), only_failed=(0.08, True))
    return {"do": "clear", **_target(random, dag), **flags}


def _mark(random, dag):
    if random.random() < 0.15:
        return {"do": "mark_run", "state": random.choice(["success", "failed"])}
    state = random.choice(["success"] * 3 + ["failed"] * 2 + ["skipped"])
    flags = _some(random, downstream=(0.15, True), upstream=(0.08, True))
    return {"do": "mark", "state": state, **_target(random, dag), **flags}


def _interruption(random, dag):
    """While one task is running, another is cleared or marked."""
    workers = [task for task in dag["tasks"] if "role" not in task and task["kind"] != "empty"]
    if not workers or random.random() > 0.2:
        return {}
    waiting = [task for task in workers if "retries" in task or "wait" in task.get("script", ())]
    running = random.choice(workers + waiting * 4)
    others = [task["id"] for task in dag["tasks"] if task is not running]
    parents = [name for name in running["after"] if name in others]
    action = {"do": "clear", "task": random.choice(others + parents * 6)}
    if random.random() < 0.3:
        action |= {"do": "mark", "state": random.choice(["success", "failed"])}
    return {"meanwhile": {"while": running["id"], **action}}


def _edited(random, dag):
    dag = deepcopy(dag)
    tasks = dag["tasks"]
    place = random.randrange(len(tasks))
    task, before = tasks[place], {"tasks": tasks[:place]}
    literals = [
        each
        for each in (
            *(i for t in tasks for i in t.get("expand", ())),
            dag.get("group", {}).get("over"),
        )
        if each and "literal" in each
    ]
    edit = random.choice(["add", "add", "remove", "remove", "rewire", "rule", "mapping", "length"])
    if edit == "remove" and len(tasks) > 2:
        del tasks[place]
    elif edit == "rewire":
        task["after"] = _earlier(random, before, 2)
    elif edit == "rule" and "role" not in task:
        task |= {"rule": random.choice(RULES[:8]), "retries": random.randrange(3)}
    elif edit == "length" and literals:
        random.choice(literals)["literal"] = random.randrange(4)
    elif edit == "mapping" and task["kind"] in MAPPABLE and "in_group" not in task:
        if not task.pop("expand", None):
            task["expand"] = [_map_input(random, before)]
    else:
        added = _task(
            random,
            before | {"group": dag["group"]} if "in_group" in task else before,
            f"n{random.randrange(1000)}",
            "in_group" in task,
        )
        tasks.insert(place, added)
        task["after"].append(added["id"])
        _add_choices_and_pulls(random, dag, added)
    return dag
