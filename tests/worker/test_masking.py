from hypothesis import given
from hypothesis import strategies as st

from tidewheel.worker.masking import Masker


def masker_of(*secrets):
    masker = Masker()
    for secret in secrets:
        masker.add(secret)
    return masker


@given(
    secrets=st.lists(st.text("abé", min_size=2, max_size=5), min_size=1, max_size=3),
    text=st.text("abé\n", max_size=40),
    size=st.integers(1, 7),
)
def test_where_a_stream_is_cut_makes_no_difference(secrets, text, size):
    masker, data = masker_of(*secrets), text.encode()
    parts = [masker.feed(data[start : start + size]) for start in range(0, len(data), size)]
    streamed = (b"".join(parts) + masker.finish()).decode()
    assert streamed == masker.text(text)
    assert not any(secret in streamed for secret in secrets)


def test_overlapping_secrets_leave_nothing_showing():
    assert masker_of("abcdef", "defghi").text("<abcdefghi>") == "<***>"


def test_escaped_forms_are_masked():
    masker = masker_of("p@ss\nwörd")
    assert masker.text(r"'p@ss\nwörd' p@ss\nw\u00f6rd p%40ss%0Aw%C3%B6rd") == "'***' *** ***"


def test_only_a_possible_secret_is_held_back():
    masker = masker_of("secret")
    assert masker.feed(b"a line\n") == b"a line\n"
    assert masker.feed(b"one sec") == b"one "
    assert masker.feed(b"ond") == b"second"


def test_nested_values():
    assert masker_of("secret").value({"a": [1, ("a secret",)]}) == {"a": [1, ("a ***",)]}
