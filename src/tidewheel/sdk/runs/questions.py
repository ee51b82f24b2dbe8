"""Asking a person from any operator, by the calls that Airflow 3 offers its providers."""

from datetime import datetime
from typing import Any

from tidewheel.model.records import Deferral
from tidewheel.sdk.dates import now
from tidewheel.sdk.runs.context import get_current_context
from tidewheel.sdk.runtime.masking import masker, redact

HITLUser = dict
# Marks a question whose task hears of a timeout through its event.
AWAITS_INPUT = "awaits_input"
_REAL_DEFAULTS = "real_defaults"  # of the params that are shown masked; no page or route gives it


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
    shown, real = {}, {}
    for name, given in (params or {}).items():
        param = given if isinstance(given, dict) and "value" in given else {"value": given}
        whole = {"description": None, **param, "schema": param.get("schema") or {}}
        masked = masker().param(name, whole)
        shown[name] = param if masked == whole else masked
        if masked.get("is_masked"):
            real[name] = param["value"]
    get_current_context()["ti"].question = {
        "subject": redact(subject),
        "body": redact(body),
        "options": list(options),
        "defaults": defaults,
        "multiple": multiple,
        "params": shown,
        _REAL_DEFAULTS: real,
        "assigned_users": assigned_users or [],
        AWAITS_INPUT: True,
    }


def event_of(deferral: Deferral, answer: dict[str, Any] | None) -> dict[str, Any]:
    question = deferral.question or {}
    real = question.get(_REAL_DEFAULTS, {})
    if answer is not None:
        when = datetime.fromisoformat(answer["responded_at"])
        given = real | (answer.get("params_input") or {})
        return answer | {"params_input": given, "responded_at": when, "timedout": False}
    if question["defaults"] is None:
        return {"error": "Nobody answered in time.", "error_type": "timeout"}
    return {
        "chosen_options": question["defaults"],
        "params_input": {name: one["value"] for name, one in question["params"].items()} | real,
        "responded_at": now(),
        "responded_by_user": None,
        "timedout": True,
    }
