from types import SimpleNamespace

from tidewheel.model.records import Deferral
from tidewheel.sdk.runs import questions
from tidewheel.sdk.runs.context import set_current_context


def test_a_providers_question_shows_a_masked_default_and_its_task_gets_the_real_one(local_settings):
    ti = SimpleNamespace()
    params = {"api_key": "hunter2hunter2", "size": {"value": 3, "schema": {"type": "integer"}}}
    with set_current_context({"ti": ti}):
        questions.upsert_hitl_detail(1, ["go"], "Ship?", defaults=["go"], params=params)
    assert "hunter2" not in str(ti.question["params"])
    assert ti.question["params"]["size"] == params["size"]

    def given(params_input):
        answer = params_input and {"responded_at": "2026-01-01", "params_input": params_input}
        return questions.event_of(Deferral("heard", question=ti.question), answer)["params_input"]

    assert given(None) == {"api_key": "hunter2hunter2", "size": 3}
    assert given({"size": 4}) == {"api_key": "hunter2hunter2", "size": 4}
    assert given({"api_key": "other"}) == {"api_key": "other"}
