"""One step of a history, with what each engine showed after it."""

from dataclasses import dataclass, field
from itertools import zip_longest

from tests.differential import source

ABSENT = "(absent)"


def task_of(name):
    """From an instance's name, or an XCom's."""
    return name.partition(" ")[0].partition("[")[0]


@dataclass
class Step:
    version: int
    action: dict
    theirs: dict
    ours: dict
    earlier: list
    # What known differences have taken out of Airflow's side: XComs, and states of "removed"
    stale: set = field(default_factory=set)
    removed: list = field(default_factory=list)

    @property
    def has_run(self):
        return "states" in self.theirs and "states" in self.ours

    @property
    def _last_edit(self):
        return next(step for step in [self, *self.earlier[::-1]] if "dag" in step.action)

    @property
    def dag(self):
        return self._last_edit.action["dag"]

    def task(self, task_id):
        """As the case describes it; nothing, if it has left the file."""
        ids = source.task_ids(self.dag)
        return next((task for task in self.dag["tasks"] if ids[task["id"]] == task_id), {})

    def parents(self, task_id):
        return self._last_edit.ours["upstream"].get(task_id, [])

    def ancestors(self, task_id):
        return {
            one for parent in self.parents(task_id) for one in (parent, *self.ancestors(parent))
        }

    def of_same_run(self):
        """The earlier steps on this step's run."""
        return [step for step in self.earlier if step.ours.get("id") == self.ours["id"]]

    def differences(self):
        """Each is a part, a key in it, Airflow's value and ours."""
        found = []
        for part in ("loads", "stopped", "ledger", "states", "run", "xcoms", "rendered"):
            theirs, ours = self.theirs.get(part), self.ours.get(part)
            if isinstance(theirs, dict) and isinstance(ours, dict):
                keys = sorted(theirs.keys() | ours.keys())
                pairs = [(key, theirs.get(key, ABSENT), ours.get(key, ABSENT)) for key in keys]
            elif isinstance(theirs, list) and isinstance(ours, list):
                pairs = [(n, *pair) for n, pair in enumerate(zip_longest(theirs, ours))]
            else:
                pairs = [("", theirs, ours)]
            found += [(part, *pair) for pair in pairs if pair[1] != pair[2]]
        return found

    def first_entries(self):
        """Airflow's and ours, where the ledgers part."""
        pairs = (each[2:] for each in self.differences() if each[0] == "ledger")
        return [entry or {} for entry in next(pairs, (None, None))]

    def origins(self):
        """The instances that ended or ran otherwise, though nothing upstream of them did."""

        def fates(seen):
            executed = [entry["task"] for entry in seen["ledger"] if "try" in entry]
            return {(name, state, executed.count(name)) for name, state in seen["states"].items()}

        names = {name for name, *_ in fates(self.theirs) ^ fates(self.ours)}
        tasks = set(map(task_of, names))
        # If the ledgers part at the task that is interrupted, only one engine cleared or marked.
        held = source.task_ids(self.dag).get(self.action.get("meanwhile", {}).get("while"))
        first = [task_of(entry.get("task", "")) for entry in self.first_entries()]
        if first.count(held) == 1:
            tasks.discard(source.task_ids(self.dag).get(self.action["meanwhile"]["task"]))
        return [
            (name, self.theirs["states"].get(name, ABSENT), self.ours["states"].get(name, ABSENT))
            for name in sorted(names)
            if tasks.isdisjoint(self.ancestors(task_of(name)))
        ]

    def __str__(self):
        lines = [f"Airflow {self.version}, step {len(self.earlier)}: {self.action}"]
        lines += ["  {} {}: Airflow {}, tidewheel {}".format(*each) for each in self.differences()]
        return "\n".join(lines)
