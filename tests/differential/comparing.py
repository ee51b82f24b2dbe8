"""Setting two answers side by side, a step at a time, as far as the first that differs."""

from collections import Counter
from copy import deepcopy

from tests.differential import known
from tests.differential.steps import Step
from tidewheel.sdk import serde


def _as_values(seen):
    """Leave out how an engine happens to store things."""
    if "xcoms" not in seen:
        return seen
    seen = deepcopy(seen)
    for key, value in seen["xcoms"].items():
        if key.endswith(" skipmixin_key"):  # in the order of a set
            value = {choice: sorted(task_ids) for choice, task_ids in value.items()}
        seen["xcoms"][key] = serde.deserialize(value)
    # A rendered field belongs to a try. An empty list is not stored, and Undefined has no text.
    executed = {entry["task"] for entry in seen["ledger"] if "try" in entry}
    seen["rendered"] = {
        name: text
        for name, text in seen["rendered"].items()
        if name in executed and text != [] and "StrictUndefined" not in str(text)
    }
    return seen


def compare(version, case, theirs, ours, counts=None):
    """The first step with a difference that is not known, if any. `counts` adds up the known."""
    counts = Counter() if counts is None else counts
    actions = [{"do": "edit", "dag": case["dag"]}, *case["history"]]
    earlier = []
    for action, *seen in zip(actions, theirs, ours, strict=False):
        step = Step(version, action, *map(_as_values, seen), earlier.copy())
        for rule in known.CONFINED:
            if step.differences() and step.has_run and rule(step):
                counts[rule.__name__] += 1
        if step.differences():
            rules = known.LASTING if step.has_run else known.AT_LOADING
            rules = () if "stopped" in step.ours else rules  # nothing excuses a run that hangs
            if not (rule := next((each for each in rules if each(step)), None)):
                return step
            counts[rule.__name__] += 1
            counts["steps left out"] += sum("ledger" in each for each in theirs[len(earlier) :])
            return None
        counts["steps compared"] += step.has_run
        earlier.append(step)
    return None
