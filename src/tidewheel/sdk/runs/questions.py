"""Asking a person from any operator, by the calls that Airflow 3 offers its providers."""

from datetime import datetime
from typing import Any

from tidewheel.model.records import Deferral
from tidewheel.sdk.dates import now
from tidewheel.sdk.runs.context import get_current_context
from tidewheel.sdk.runtime.masking import redact

HITLUser = dict
# Marks a question whose task hears of a timeout through its event.
AWAITS_INPUT = "awaits_input"


def upsert_hitl_detail(
    ti_id: Any,
    options: list[str],
    subject: str,
    body: str | None = None,
    defaults: list[str] | None = None,
    multiple: bool = False,
    params: dict[str, Any] | None = None,
    assigned_users: list[dict[str, str]] | None = None,
) -> None:
    """The question is shown once the task raises `TaskAwaitingInput`."""
    get_current_context()["ti"].question = {
        "subject": redact(subject),
        "body": redact(body),
        "options": list(options),
        "defaults": defaults,
        "multiple": multiple,
        "params": {
            name: given if isinstance(given, dict) and "value" in given else {"value": given}
            for name, given in (params or {}).items()
        },
        "assigned_users": assigned_users or [],
        AWAITS_INPUT: True,
    }


def event_of(deferral: Deferral, answer: dict[str, Any] | None) -> dict[str, Any]:
    question = deferral.question or {}
    if answer is not None:
        when = datetime.fromisoformat(answer["responded_at"])
        return answer | {"responded_at": when, "timedout": False}
    if question["defaults"] is None:
        return {"error": "Nobody answered in time.", "error_type": "timeout"}
    return {
        "chosen_options": question["defaults"],
        "params_input": {name: given["value"] for name, given in question["params"].items()},
        "responded_at": now(),
        "responded_by_user": None,
        "timedout": True,
    }
