"""A case's DAG as a file, in the words of Airflow 2 or 3."""

HEADERS = {
    2: """\
from airflow import DAG
from airflow.decorators import task, task_group
from airflow.operators.bash import BashOperator
from airflow.operators.empty import EmptyOperator
from airflow.operators.python import PythonOperator
""",
    3: """\
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, task, task_group
""",
}
DECORATORS = {"function": "task", "branch": "task.branch", "short_circuit": "task.short_circuit"}
CLASSES = {
    "operator": "probe.Operator",
    "sensor": "probe.Sensor",
    "deferring": "probe.Deferring",
    "python": "PythonOperator",
    "bash": "BashOperator",
    "empty": "EmptyOperator",
}
# An option of a task, and the argument that it stands for.
OPTIONS = {
    "no_xcom": "do_xcom_push=False",
    "multiple_outputs": "multiple_outputs=True",
    "respects_rules": "ignore_downstream_trigger_rules=False",
    "reschedule": "mode='reschedule'",
    "soft_fail": "soft_fail=True",
    "timeout": "timeout=0",
}
ROLES = {
    "setup": "as_setup()",
    "teardown": "as_teardown()",
    "deciding_teardown": "as_teardown(on_failure_fail_dagrun=True)",
}
MAP_INPUTS = {
    "whole": "{0}",
    "map": "{0}.map(probe.wrap)",
    "filter": "{0}.map(probe.skip_second)",
    "zip": "{0}.zip({1})",
    "zip_longest": "{0}.zip({1}, fillvalue='fill')",
    "concat": "{0}.concat({1})",
}


def task_ids(dag):
    """By a task's name in the case, its id in the file."""
    prefix = "group." if "group" in dag else ""
    return {task["id"]: prefix * ("in_group" in task) + task["id"] for task in dag["tasks"]}


def render(dag, version):
    return _File(dag, version).text()


class _File:
    def __init__(self, dag, version):
        self.dag, self.version, self.ids = dag, version, task_ids(dag)
        self.defined = set()
        self.group = dag.get("group", {})

    def text(self):
        dag, body = self.dag, []
        members = [task for task in dag["tasks"] if self.ids[task["id"]] != task["id"]]
        for task in dag["tasks"]:
            if task not in members:
                body += self.task(task)
            elif task is members[0]:
                body += self.task_group(members)
        arguments = [
            "Path(__file__).stem",
            "schedule=None",
            "start_date=datetime(2024, 1, 1)",
            f"default_args=probe.default_args(__file__, callbacks={'callbacks' in dag})",
            "params={'colour': 'blue', 'size': 2}",
            "user_defined_filters={'plain': probe.plain}",
            *["render_template_as_native_obj=True"] * ("native" in dag),
            *[f"{'fail_stop' if self.version == 2 else 'fail_fast'}=True"] * ("fail_fast" in dag),
        ]
        return (
            "from datetime import datetime\nfrom pathlib import Path\n\nimport probe\n"
            f"{HEADERS[self.version]}\nt = {{}}\nwith DAG({', '.join(arguments)}) as dag:\n"
            + "".join(f"    {line}\n" for line in body)
            + "    probe.reset_rules_after_setups(dag)\n"
        )

    def task_group(self, members):
        over = self.group.get("over") and self.map_input(self.group["over"])
        parents = [name for name in self.group.get("after", ()) if name in self.defined]
        inside = [line for task in members for line in self.task(task, has_item=True)]
        self.defined.add("group")
        return [
            "@task_group",
            "def group(item):",
            *(f"    {line}" for line in inside),
            f"t['group'] = group.expand(item={over})" if over else "t['group'] = group('item')",
            *(f"t[{name!r}] >> t['group']" for name in parents),
        ]

    def map_input(self, given):
        names = given.get("of", ())
        if not names or not self.defined.issuperset(names):
            return repr(["a", "b", "c"][: given.get("literal", 2)])
        outputs = [f"t[{name!r}].output" for name in names]
        return MAP_INPUTS[given.get("how", "whole")].format(outputs[0], outputs[-1])

    def task(self, task, has_item=False):
        name = task["id"]
        lines = [f"t[{name!r}] = {self.call(task, has_item)}"]
        if "role" in task:
            lines.append(f"t[{name!r}].{ROLES[task['role']]}")
        parents = sorted(self.defined.intersection(task.get("after", ())))
        self.defined.add(name)
        return lines + [f"t[{parent!r}] >> t[{name!r}]" for parent in parents]

    def call(self, task, has_item):
        kind, plan = task["kind"], self.plan(task)
        settings, inputs = self.settings(task), self.inputs(task, has_item)
        given = [f"{name}={value}" for name, value in inputs.items()]
        expansion = self.expansion(task)
        if kind in DECORATORS:
            made = f"{DECORATORS[kind]}({', '.join(settings)})(probe.function({plan}))"
            return f"{made}{'.partial' * bool(expansion)}({', '.join(given)}){expansion}.operator"
        if kind == "python":
            given = [
                f"python_callable=probe.function({plan})",
                f"op_kwargs=dict({', '.join(given)})",
            ]
        elif kind == "bash":
            command = f"cat <<'END'\n{self.template(task)}\nEND"
            given = [f"bash_command={command!r}", f"pre_execute=probe.hook({plan})"]
        else:
            given = [] if kind == "empty" else [f"plan={plan}", *given]
        arguments = ", ".join(settings + given)
        return f"{CLASSES[kind]}{'.partial' * bool(expansion)}({arguments}){expansion}"

    def settings(self, task):
        # No two tasks have one priority, so that one slot gives one order.
        priority = task.get("priority", 0) * 20 + 19 - list(self.ids).index(task["id"])
        settings = [f"task_id={task['id']!r}", f"priority_weight={priority}"]
        rule, in_mapped_group = task.get("rule"), "in_group" in task and "over" in self.group
        is_refused = rule == "always" and (in_mapped_group or "expand" in task)
        if rule and not is_refused and "fail_fast" not in self.dag:
            is_too_new = self.version == 2 and rule == "all_done_min_one_success"
            settings.append(f"trigger_rule={'all_done' if is_too_new else rule!r}")
        if "retries" in task:
            settings.append(f"retries={task['retries']}")
        if task["kind"] == "sensor":
            settings.append("poke_interval=0")
        return settings + [text for option, text in OPTIONS.items() if option in task]

    def inputs(self, task, has_item):
        inputs = {}
        argument = task.get("argument", {})
        if argument.get("of") in self.defined:
            value = f"t[{argument['of']!r}].output"
            value += f"[{argument['key']!r}]" if "key" in argument else ""
            inputs["value"] = f"{{'in': [{value}]}}" if "nested" in argument else value
        if "template" in task:
            inputs["text"] = repr(self.template(task))
        if has_item and "takes_item" in task:
            inputs["x"] = "item"
        return inputs

    def template(self, task):
        template = task.get("template", {})
        return template.get("text", "").replace("TASK", self.ids.get(template.get("of"), "gone"))

    def expansion(self, task):
        inputs = [self.map_input(each) for each in task.get("expand", ())]
        if not inputs:
            return ""
        if "as_kwargs" not in task:
            return f".expand({', '.join(map('{}={}'.format, 'xy', inputs))})"
        if inputs[0].startswith("["):
            return f".expand_kwargs(list(map(probe.as_kwargs, {inputs[0]})))"
        return f".expand_kwargs({inputs[0]}.map(probe.as_kwargs))"

    def plan(self, task):
        """What the task does when it runs; see `probe.perform`."""
        plan = {
            key: task[key]
            for key in ("script", "returns", "pushes", "broken_trigger")
            if key in task
        }
        if task["kind"] == "branch":
            plan["follows"] = [self.known(names) for names in task.get("follows") or [[]]]
        if "pulls" in task:
            plan["pulls"] = [self.pull(each) for each in task["pulls"]]
        return repr(plan)

    def known(self, names):
        return [self.ids[name] for name in names if name in self.ids]

    def pull(self, pull):
        if (names := pull.get("task_ids")) is None:
            return pull
        ids = self.ids.get(names, "gone") if isinstance(names, str) else self.known(names)
        return pull | {"task_ids": ids or "gone"}
