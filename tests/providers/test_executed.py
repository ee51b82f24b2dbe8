"""Apache's providers, doing their work against real servers."""

import base64
import json
from contextlib import closing

import psycopg
import pytest

from tests.conftest import skipping_if_not_installed
from tests.providers import servers
from tests.support.services import Postgres

pytestmark = pytest.mark.timeout(600)  # the first test installs the providers


def test_postgres_sqlite_and_common_sql(lab):
    with skipping_if_not_installed(), closing(Postgres()) as postgres:
        url = postgres.new_database()
        lab.run("connections", "add", "shop", "--conn-uri", url)
        lab.connect("sqlite_default", conn_type="sqlite", host=str(lab.folder / "copy.db"))
        lab.add("create.sql")
        results = lab.results("databases")
        with psycopg.connect(url) as db:
            stored = db.execute("SELECT * FROM sales ORDER BY day").fetchall()
    assert stored == [("2026-05-01", 3), ("2026-05-02", 7)]
    assert results["copied"] == [["2026-05-01", 3], ["2026-05-02", 7]]
    assert results["insert"] == ["PostgresHook", "PostgresDialect"]
    assert results["mapped"] == [[[1]], [["a, b"]]]
    assert results["decorated"] == [["20260501"]]


def test_http_plain_and_deferred(lab):
    with closing(servers.Web()) as web:
        lab.connect("api", conn_type="http", host=web.url, login="ada", password="web-secret")
        results = lab.results("web")
    assert results["plain"] == "/plain/2026-05-01"
    assert results["deferred"] == "/deferred/2026-05-01"
    paths = [each["path"] for each in web.requests]
    assert paths.count("/late/plain") == 3
    assert paths.count("/late/deferred") >= 3
    assert web.requests[paths.index("/old")]["body"] == "2026-05-01"
    login = base64.b64encode(b"ada:web-secret").decode()
    assert {each["auth"] for each in web.requests} == {f"Basic {login}"}


def test_s3(lab, programs):
    with closing(servers.s3(programs)) as s3:
        extra = {"endpoint_url": f"http://127.0.0.1:{s3.port}", "region_name": "us-east-1"}
        lab.connect("aws_default", conn_type="aws", login="key", password="s3-secret", extra=extra)
        results = lab.results("buckets")
    assert results["read"] == "sales of 2026-05-01"
    assert results["keys"] == ["in/2026-05-01", "out"]


def test_ssh_and_sftp(lab, programs):
    (lab.folder / "report").write_text("ten sales")
    with closing(servers.ssh(programs)) as ssh:
        extra = {"no_host_key_check": True, "look_for_keys": False}
        login = {"login": "ada", "password": "ssh-secret", "extra": extra}
        lab.connect("box", conn_type="ssh", host="127.0.0.1", port=ssh.port, **login)
        lab.env |= {"HOME": str(lab.folder), "SSH_AUTH_SOCK": ""}
        results = lab.results("remote")
        assert (ssh.folder / "2026-05-01").read_text() == "ten sales"
    assert base64.b64decode(results["echo"]) == b"2026-05-01\n"
    assert (lab.folder / "fetched").read_text() == "ten sales"


def test_a_trigger_value_adds_no_syntax_to_an_ssh_command(lab, programs):
    lab.add("remote_commands.py")
    with closing(servers.ssh(programs)) as ssh:
        extra = {"no_host_key_check": True, "look_for_keys": False}
        login = {"login": "ada", "password": "ssh-secret", "extra": extra}
        lab.connect("box", conn_type="ssh", host="127.0.0.1", port=ssh.port, **login)
        lab.env |= {"HOME": str(lab.folder), "SSH_AUTH_SOCK": ""}
        conf = json.dumps({"plain": "a b", "special": "a; touch f"})
        done = lab.run("dags", "test", "remote_commands", "--conf", conf, code=1)
        received = (ssh.folder / "commands").read_text().splitlines()
    assert sorted(received) == ["echo 'a; touch f'", "echo a b"]
    assert "The value of 'special'" in done.stdout


def test_smtp_and_slack_as_operators_and_as_notifiers(lab):
    with closing(servers.Mail()) as mail, closing(servers.Web()) as web:
        extra = {"disable_ssl": True, "disable_tls": True, "from_email": "dags@example.com"}
        lab.connect("smtp_default", conn_type="smtp", host="127.0.0.1", port=mail.port, extra=extra)
        lab.connect("slack", conn_type="slackwebhook", host=f"{web.url}/hooks", password="T1/B2")
        lab.env["SLACK_API"] = f"{web.url}/api/"
        lab.results("messages")
    subjects = {message["To"]: message["Subject"] for message in mail.messages}
    assert subjects["a@example.com"] == "Sales 2026-05-01"
    assert "notified" in subjects["b@example.com"]
    hooked = [each for each in web.requests if "hooks" in each["path"]]
    assert {json.loads(each["body"])["text"]: each["path"] for each in hooked} == {
        "Sales 2026-05-01": "/hooks/T1/B2",
        "notified is done": "/hooks/T1/B2",
        "old way": "/hooks/own",
    }
    (posted,) = (each for each in web.requests if each not in hooked)
    assert (posted["path"], posted["auth"]) == ("/api/chat.postMessage", "Bearer xoxb-own")


def test_dag_factory(lab):
    lab.add("factory.py", "factory.yml")
    lab.run("dags", "test", "made", "2026-05-01")
    assert (lab.folder / "made.txt").read_text().split() == ["2026-05-01", "second"]
