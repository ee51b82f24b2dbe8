"""No feature of a provider is off because a name that it tries to import is missing here."""

import json
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.timeout(600)  # the first test installs the providers

# No task or DAG file imports these: they plug in to Airflow's executors, web server and CLI.
NOT_FOR_TASKS = re.compile(
    r"/(executors|auth_manager|cli|log|bundles|plugins)/|^(fab|edge3|keycloak)/"
)
HARMLESS = {
    "airflow.cli.cli_config:ARG_LOGICAL_DATE": "It names an option of Airflow's CLI.",
    "airflow.executors:workloads": "It builds the pods of KubernetesExecutor.",
    "airflow.executors.base_executor:ExecutorConf": "It previews the pods of KubernetesExecutor.",
    "airflow.api_fastapi.auth.managers.models.resource_details": "They are web permissions.",
    "airflow.sdk:ResumeDecision": "Airflow 3.4 lacks it too, and common.compat brings its own.",
}


def test_every_optional_import_of_the_providers_is_there(lab, programs):
    scan = lab.launch([programs / "python", Path(__file__).with_name("optional_names.py")])
    assert scan.wait() == 0, scan.output.read_text()
    found = json.loads(scan.output.read_text().splitlines()[-1])
    lost = {
        name: files
        for name, files in found["missing"].items()
        if not name.startswith(tuple(HARMLESS)) and not all(map(NOT_FOR_TASKS.search, files))
    }
    assert found["tried"] > 100
    assert lost == {}
