import json
import re
from pathlib import Path

import pytest
from airflow.models import Connection

from tests.vectors import connections as cases
from tidewheel import settings
from tidewheel.service.resources.connections import read_connection

RECORDED = json.loads(Path(cases.__file__).with_suffix(".json").read_text())
# Airflow mangles these, as when it takes "ost/db" for the schema of `t://host/db?url=http://x`.
MANGLED = re.compile(r"my_type|http://(.*=)?http://|MySQL://.*://|[^:]*://(?![?/]|\w+://).*://")


@pytest.fixture
def generation(request, monkeypatch):
    monkeypatch.setenv("TIDEWHEEL_GENERATION", request.param)
    settings.reload()
    return request.param


@pytest.mark.parametrize("generation", "23", indirect=True)
def test_generated_connections_are_read_and_written_as_in_airflow(generation):
    compared = 0
    for seed, expected in enumerate(RECORDED[f"af{generation}"]):
        text = cases.case(seed)
        if not MANGLED.match(text) and not re.search('"host": "://', text):
            compared += 1
            assert cases.answer(lambda t: Connection.from_text(t, "c"), text) == expected, text
    assert compared > len(RECORDED["af2"]) * 0.75


@pytest.mark.parametrize(
    ("uri", "host", "schema", "extra"),
    [
        ("aws://?endpoint_url=http://m:9000", "", "", {"endpoint_url": "http://m:9000"}),
        ("postgres://db/sales?proxy=http://p", "db", "sales", {"proxy": "http://p"}),
        ("my_type://db/sales", "db", "sales", {}),
        ("http://http://db", "http://db", "", {}),
    ],
)
def test_a_uri_is_read_as_it_is_written(uri, host, schema, extra):
    found = Connection("c", uri=uri)
    assert (found.host, found.schema, found.extra_dejson) == (host, schema, extra)


@pytest.mark.parametrize(
    ("generation", "extra"),
    [("2", {"n": "5", "on": "true", "s": "x"}), ("3", {"n": 5, "on": True, "s": "x"})],
    indirect=["generation"],
)
def test_airflow_3_decodes_the_extras_of_a_uri_that_it_stores(generation, extra):
    assert json.loads(read_connection("c", "http://h?n=5&on=true&s=x").extra) == extra
