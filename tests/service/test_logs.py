from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tidewheel.service import logs

texts = st.text("abAé€\n", max_size=200)
quick = settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def write(store):
    path = Path(store.settings.log_path(1))
    path.parent.mkdir(parents=True)
    return lambda text: path.write_bytes(text.encode())


@quick
@given(texts, st.integers(5, 40))
def test_pieces_join_up_with_no_character_cut(store, write, text, limit):
    write(text)
    pieces, start = [], 0
    while (piece := logs.read_from(store, 1, start, limit)).text:
        assert piece.end - piece.start <= limit
        pieces.append(piece.text)
        start = piece.end
    assert "".join(pieces) == text


def test_reading_back_from_the_tail_gives_whole_lines(store, write):
    write("one\ntwo\nthree\n")
    tail = logs.read_before(store, 1, limit=8)
    assert (tail.text, tail.size) == ("three\n", 14)
    assert logs.read_before(store, 1, tail.start).text == "one\ntwo\n"


@quick
@given(texts, st.integers(1, 9))
def test_last_lines(store, write, monkeypatch, text, count):
    monkeypatch.setattr(logs, "PIECE_BYTES", 7)
    write(text)
    start = logs.start_of_last_lines(store, 1, count)
    assert text.encode()[start:].decode() == "".join(text.splitlines(True)[-count:])


@quick
@given(st.lists(st.text("abB", max_size=9), max_size=30))
def test_search_finds_each_line_once_across_blocks_and_calls(store, write, monkeypatch, lines):
    monkeypatch.setattr(logs, "_SEARCH_BLOCK_BYTES", 16)
    write("\n".join(lines))
    found, start = [], 0
    while start is not None:
        result = logs.search(store, 1, "AB", start, limit=2)
        found += [match.text for match in result.matches]
        start = result.resume_at
    assert found == [line for line in lines if "ab" in line.lower()]


def test_a_match_in_a_very_long_line_is_an_excerpt(store, write):
    write("x" * (2**20 - 3) + "needle" + "y" * 2**20)
    (match,) = logs.search(store, 1, "needle").matches
    assert "needle" in match.text
    assert len(match.text) < 1000


def test_a_try_that_wrote_nothing_has_an_empty_log(store):
    assert logs.read_before(store, 5) == logs.LogPiece("", 0, 0, 0)
