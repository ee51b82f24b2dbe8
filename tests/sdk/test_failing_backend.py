"""A secrets backend that cannot answer."""

import pytest
from airflow.exceptions import AirflowSecretsBackendAccessDenied
from airflow.models import Connection, Variable
from airflow.secrets import BaseSecretsBackend

from tidewheel import settings


class Unreachable(BaseSecretsBackend):
    def get_variable(self, key):
        raise AirflowSecretsBackendAccessDenied if key == "denied" else OSError("hunter2")

    def get_conn_value(self, conn_id):
        raise OSError("hunter2")


def test_it_is_passed_over_unless_it_refuses(monkeypatch, caplog):
    monkeypatch.setenv("AIRFLOW__SECRETS__BACKEND", f"{__name__}.Unreachable")
    monkeypatch.setenv("AIRFLOW_VAR_REGION", "north")
    monkeypatch.setenv("AIRFLOW_CONN_DB", "postgres://h")
    settings.reload()
    assert (Variable.get("region"), Connection.get("db").host) == ("north", "h")
    assert "Unreachable raised OSError for Variable region" in caplog.text
    assert "hunter2" not in caplog.text
    with pytest.raises(AirflowSecretsBackendAccessDenied):
        Variable.get("denied", "a default")
