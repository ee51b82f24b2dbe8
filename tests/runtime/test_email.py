from contextlib import nullcontext
from datetime import timedelta
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, AuthResult
from airflow import DAG
from airflow.exceptions import AirflowException
from airflow.operators.bash import BashOperator
from airflow.operators.email import EmailOperator
from airflow.utils.email import send_email, send_email_smtp

from tests.support.project import free_port
from tidewheel import settings


class Mailbox:
    def __init__(self):
        self.port = free_port()
        self.received = []
        self.logins = []

    async def handle_DATA(self, server, session, envelope):
        message = message_from_bytes(envelope.content, policy=policy.default)
        self.received.append((envelope.rcpt_tos, message))
        return "250 OK"

    def check_login(self, server, session, envelope, mechanism, given):
        self.logins.append((given.login, given.password))
        return AuthResult(success=True)


@pytest.fixture
def mailbox():
    box = Mailbox()
    server = Controller(
        box, "127.0.0.1", box.port, authenticator=box.check_login, auth_require_tls=False
    )
    server.start()
    yield box
    server.stop()


@pytest.fixture
def configure(mailbox, monkeypatch):
    def set_options(starttls="False"):
        options = {"HOST": "127.0.0.1", "PORT": mailbox.port, "STARTTLS": starttls}
        for name, value in options.items():
            monkeypatch.setenv(f"AIRFLOW__SMTP__SMTP_{name}", str(value))
        settings.reload()

    return set_options


def test_the_operator_sends_text_attachments_and_blind_copies(mailbox, configure, tmp_path):
    configure()
    (tmp_path / "résumé.csv").write_bytes(b"a,b\n")
    with DAG("mail", schedule=None) as dag:
        EmailOperator(
            task_id="send",
            to='a@example.com; "Lée, B" <b@example.com>',
            bcc=["c@example.com"],
            subject="Größe of {{ dag.dag_id }}\nBcc: d@example.com",
            html_content="<b>café</b>",
            files=[str(tmp_path / "résumé.csv")],
        )

    assert dag.test().state == "success"
    ((recipients, message),) = mailbox.received
    assert recipients == ["a@example.com", "b@example.com", "c@example.com"]
    assert message["Subject"] == "Größe of mail Bcc: d@example.com"
    assert "c@example.com" not in str(message)
    assert message.get_body().get_content() == "<b>café</b>"
    (attached,) = message.iter_attachments()
    assert (attached.get_filename(), attached.get_content()) == ("résumé.csv", b"a,b\n")


def test_a_retry_and_a_failure_each_send_mail(mailbox, configure):
    configure()
    with DAG("alarm", schedule=None, default_args={"email": "ops@example.com"}) as dag:
        BashOperator(task_id="t", bash_command="false", retries=1, retry_delay=timedelta(0))

    assert dag.test().state == "failed"
    assert [recipients for recipients, _ in mailbox.received] == [["ops@example.com"]] * 2


def test_a_connection_alone_is_enough(mailbox, monkeypatch):
    extra = "disable_ssl=true&disable_tls=true&from_email=me@example.com"
    monkeypatch.setenv(
        "AIRFLOW_CONN_SMTP_DEFAULT", f"smtp://me:pw@127.0.0.1:{mailbox.port}?{extra}"
    )
    send_email("a@example.com", "Hello", "")
    assert mailbox.logins == [(b"me", b"pw")]
    assert mailbox.received[0][1]["From"] == "me@example.com"


def test_nothing_is_sent_in_the_clear_when_tls_is_wanted(mailbox, configure):
    configure(starttls="True")
    with pytest.raises(AirflowException, match="smtp_starttls"):
        send_email("a@example.com", "Hello", "")
    assert mailbox.received == []


def test_copies_may_be_given_by_position(mailbox, configure):
    configure()
    send_email_smtp("a@example.com", "Hi", "<p>", None, False, "b@example.com", "c@example.com")
    ((recipients, message),) = mailbox.received
    assert recipients == ["a@example.com", "b@example.com", "c@example.com"]
    assert message["Cc"] == "b@example.com"


@pytest.mark.parametrize(("limit", "is_sent"), [("3", True), ("2", False)])
def test_a_server_that_hangs_up_is_tried_again(mailbox, configure, monkeypatch, limit, is_sent):
    greet, hang_ups = SMTP._handle_client, [1, 2]

    async def hang_up_at_first(server):
        if hang_ups and hang_ups.pop():
            server.transport.close()
        else:
            await greet(server)

    monkeypatch.setattr(SMTP, "_handle_client", hang_up_at_first)
    monkeypatch.setenv("AIRFLOW__SMTP__SMTP_RETRY_LIMIT", limit)
    configure()
    with nullcontext() if is_sent else pytest.raises(AirflowException, match="closed"):
        send_email("a@example.invalid", "Hello", "Hello")
    assert len(mailbox.received) == is_sent
