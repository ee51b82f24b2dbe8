"""Edits of JSON that was shown with its secrets masked."""

import json
import random

import pytest

from tidewheel.model.errors import UserError
from tidewheel.service.resources.masks import mask_text, restore_text

M = "***"
A = {"name": "a", "host": "one", "password": "secret-a"}
B = {"name": "b", "host": "two", "password": "secret-b"}


def show(text):
    return mask_text(text, otherwise=text)


def saved(edited, stored):
    return json.loads(restore_text(json.dumps(edited), json.dumps(stored), show, "It"))


def masked(entry, **changes):
    return entry | {"password": M} | changes


@pytest.mark.parametrize(
    ("edited", "expected"),
    [
        ([masked(B)], [B]),
        ([masked(B), masked(A)], [B, A]),
        ([{"name": "c", "password": "new"}, masked(A)], [{"name": "c", "password": "new"}, A]),
        ([masked(B, host="three")], [B | {"host": "three"}]),
        ([masked(A), masked(B, host="one")], [A, B | {"host": "one"}]),
        ([masked(A, password="new"), masked(B)], [A | {"password": "new"}, B]),
    ],
)
def test_a_secret_stays_with_its_entry(edited, expected):
    assert saved(edited, [A, B]) == expected


@pytest.mark.parametrize(
    ("edited", "stored"),
    [
        ([masked(A, name="c"), masked(B)], [A, B]),
        ([masked(B, name="a")], [A, B]),
        ([masked(A, name="b"), masked(B, name="a")], [A, B]),
        ([masked(B), masked(B)], [A, B]),
        ([{"password": M}], [{"password": "x"}, {"password": "y"}]),
        ({"tokens": [M]}, {"tokens": ["x", "y"]}),
        ({"passwd": M}, {"password": "x"}),
        ({"note": M}, {"password": "x"}),
        ({"password": "***new"}, {"password": "x"}),
        ({"password": M, "url": "db://u:***@h"}, {"password": "x"}),
        ({"db": {"password": M}}, {"password": "x"}),
        ({"name": "COLOUR", "value": M}, {"name": "DB_PASSWORD", "value": "x"}),
        ({"password": M}, {"host": "h"}),
        ({"password": M}, {"password": ""}),
    ],
)
def test_a_mask_that_stands_for_no_one_secret_is_refused(edited, stored):
    with pytest.raises(UserError, match=r"It has \*\*\* at"):
        saved(edited, stored)


@pytest.mark.parametrize("text", ['{"password": "***",}', '{"password": "new",}', "***", "x ***"])
def test_json_with_secrets_does_not_become_text(text):
    with pytest.raises(UserError):
        restore_text(text, '{"password": "x"}', show, "It")


def test_asterisks_that_hide_nothing_are_text():
    assert saved({"rule": M, "password": "a***b"}, {}) == {"rule": M, "password": "a***b"}
    stored = {"banner": "*** hello ***", "password": "x", "n": 1}
    assert saved(stored | {"password": M, "n": 2}, stored) == stored | {"n": 2}


def test_layout_and_numbers_stay_as_typed():
    stored = '{\n  "city": "Zürich", "rate": 1.10,\n  "db": {"token": 1234, "secret": "a\\"b"}\n}'
    assert show(stored) == stored.replace("1234", '"***"').replace('a\\"b', M)
    edited = show(stored).replace("Zürich", "Bern")
    assert restore_text(edited, stored, show, "It") == stored.replace("Zürich", "Bern")


def document(chance, serial, depth=3):
    """Nested JSON. No two secrets are the same, and an entry's name or host may be shared."""
    node = {"name": f"n{next(serial)}"} if chance.random() < 0.7 else {}
    node["host"] = chance.choice("xyz")
    for key in chance.sample(["password", "api_key", "token"], chance.randrange(3)):
        node[key] = f"hidden-{next(serial)}"
    if chance.random() < 0.2:
        node["secrets"] = [f"hidden-{next(serial)}" for _ in range(chance.randint(1, 3))]
    if depth and chance.random() < 0.7:
        node["list"] = [document(chance, serial, depth - 1) for _ in range(chance.randint(1, 3))]
    if depth and chance.random() < 0.3:
        node["inner"] = document(chance, serial, depth - 1)
    return node


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from containers(item)


def edit(chance, value):
    """One change, made to the real value, which is thus what its author means to have."""
    node = chance.choice(list(containers(value)))
    if not node:
        return
    place = chance.choice(list(node) if isinstance(node, dict) else range(len(node)))
    match chance.randrange(4):
        case 0 if place not in ("name", "host"):
            del node[place]
        case 1 if isinstance(node, list):
            node.insert(chance.randrange(len(node)), node.pop(place))
        case 1 if place in ("password", "token"):
            node[f"renamed_{place}"] = node.pop(place)
        case 2 if isinstance(node, dict):
            node["port"] = chance.random()
        case 3 if isinstance(node, dict):
            node["password"] = f"typed-{chance.random()}"


def as_typed(value):
    """What is in the form after those changes: the old secrets are masks, new ones are not."""
    if isinstance(value, dict):
        return {key: as_typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(as_typed, value))
    return M if str(value).startswith("hidden-") else value


def has_lookalikes(value):
    """Swapping or removing one of two entries that look the same leaves no trace in the form."""
    lists = (each for each in containers(value) if isinstance(each, list))
    names = (
        [one.get("name", one["host"]) if isinstance(one, dict) else M for one in each]
        for each in lists
    )
    return any(len(set(each)) < len(each) for each in names)


def test_any_edit_is_saved_as_it_was_meant_or_refused():
    outcomes = []
    for seed in range(600):
        chance = random.Random(seed)
        stored = document(chance, iter(range(10_000)))
        meant = json.loads(json.dumps(stored))
        for _ in range(chance.randint(1, 3)):
            edit(chance, meant)
        typed = as_typed(meant)
        try:
            result = saved(typed, stored)
        except UserError:
            assert has_lookalikes(stored) or "renamed_" in json.dumps(typed), seed
            outcomes.append("refused")
            continue
        assert M not in json.dumps(result), seed
        assert as_typed(result) == typed, seed
        assert "hidden-" not in show(json.dumps(result)), seed
        if not has_lookalikes(stored):
            assert result == meant, seed
            outcomes.append("exact")
    assert min(map(outcomes.count, ("refused", "exact"))) > 40
