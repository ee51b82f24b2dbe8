import os

from airflow import DAG
from airflow.contrib.operators.slack_webhook_operator import SlackWebhookOperator
from airflow.operators.python import PythonOperator
from airflow.providers.slack.notifications.slack_webhook import send_slack_webhook_notification
from airflow.providers.slack.operators.slack import SlackAPIPostOperator
from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.providers.smtp.operators.smtp import EmailOperator
from results import save_results


def alert(context):
    """As so many DAG files do it."""
    operator = SlackWebhookOperator(
        task_id="alert", http_conn_id="slack", webhook_token="/own", message="old way"
    )
    operator.execute(context)


with DAG("messages", schedule=None, default_args={"from_email": "dags@example.com"}) as dag:
    EmailOperator(task_id="mail", to="a@example.com", subject="Sales {{ ds }}", html_content="Up")
    SlackWebhookOperator(task_id="hook", slack_webhook_conn_id="slack", message="Sales {{ ds }}")
    SlackAPIPostOperator(task_id="post", token="xoxb-own", base_url=os.environ["SLACK_API"])
    PythonOperator(
        task_id="notified",
        python_callable=int,
        on_success_callback=[
            alert,
            send_slack_webhook_notification(
                slack_webhook_conn_id="slack", text="{{ ti.task_id }} is done"
            ),
            SmtpNotifier(to="b@example.com"),
        ],
    )
    save_results(dag)
