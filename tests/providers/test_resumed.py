"""A provider's job outlives a crash of tidewheel, and is not submitted twice."""

import json
from contextlib import closing
from http.server import BaseHTTPRequestHandler

import pytest

from tests.providers import servers
from tests.support.project import kill_tree, wait_until

pytestmark = pytest.mark.timeout(600)  # the first test installs the providers


class Glue(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        action, seen = self.headers["X-Amz-Target"].removeprefix("AWSGlue."), self.server.requests
        seen.append((action, body.get("RunId")))
        answers = {
            "GetJob": {"Job": {"Name": "sales"}},
            "StartJobRun": {"JobRunId": f"jr_{seen.count(('StartJobRun', None))}"},
            "GetJobRun": {"JobRun": {"JobRunState": self.server.job_state}},
        }
        reply = json.dumps(answers[action]).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *args):
        pass


def test_glue_reconnects_after_sigkill(lab):
    with closing(servers.Web()) as glue:
        glue.RequestHandlerClass, glue.job_state = Glue, "RUNNING"
        extra = {"endpoint_url": glue.url, "region_name": "us-east-1"}
        lab.connect("aws_default", conn_type="aws", login="key", password="secret", extra=extra)
        lab.add("glue.py")
        polls = ("GetJobRun", "jr_1")

        scheduler = lab.start("scheduler")
        wait_until(lambda: polls in glue.requests, "the first poll", 200)
        kill_tree(scheduler.pid)
        scheduler.wait()
        before = len(glue.requests)
        lab.start("scheduler")
        wait_until(lambda: len(glue.requests) > before + 3, "the next try", 200)
        glue.job_state = "SUCCEEDED"
        wait_until(lambda: lab.json("dags", "list-runs", "glue")[0]["state"] == "success")
    assert set(glue.requests[before:]) == {polls}
    assert glue.requests.count(("StartJobRun", None)) == 1
