from airflow import DAG
from airflow.contrib.operators.ssh_operator import SSHOperator as OldSSHOperator
from airflow.providers.ssh.operators.ssh import SSHOperator

with DAG("remote_commands", schedule=None, default_args={"ssh_conn_id": "box"}):
    SSHOperator(task_id="plain", command="echo {{ params.plain }}")
    SSHOperator(task_id="quoted", command="echo '{{ params.special }}'")
    SSHOperator(task_id="bare", command="echo {{ params.special }}")
    SSHOperator(task_id="evaluated", command="sh -c 'echo {{ params.special }}'")
    OldSSHOperator(task_id="old", command="echo {{ dag_run.conf.special }}")
