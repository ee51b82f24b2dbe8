"""Making a case as small as it can be while it still shows a difference."""

from copy import deepcopy

REQUIRED = {"dag", "history", "tasks", "id", "kind", "do", "state", "while", "task", "text", "of"}


def _paths(value, path=()):
    """The parts that could be deleted. A list's last comes first, so none of them moves."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else reversed(range(len(value))):
            if key not in REQUIRED:
                yield (*path, key)
            yield from _paths(value[key], (*path, key))


def _deletions(case):
    """Large ones first: a step, a task, an option wherever it is given, then any single part."""
    paths = list(_paths(case))
    whole = [path for path in paths if path[-2] in ("history", "tasks")]
    yield from ((path,) for path in sorted(whole, key=len))
    for option in sorted({path[-1] for path in paths if isinstance(path[-1], str)}):
        yield tuple(path for path in paths if path[-1] == option)
    yield from ((path,) for path in paths)


def _without(case, paths):
    smaller = deepcopy(case)
    for path in paths:
        part = smaller
        for key in path[:-1]:
            part = part[key]
        del part[path[-1]]
    return smaller


def shrink(case, still_differs):
    tried = set()
    while paths := next((each for each in _deletions(case) if each not in tried), None):
        tried.add(paths)
        if still_differs(smaller := _without(case, paths)):
            case = smaller
    return case
