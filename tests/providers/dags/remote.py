from airflow import DAG
from airflow.contrib.hooks.ssh_hook import SSHHook
from airflow.contrib.operators.ssh_operator import SSHOperator
from airflow.providers.sftp.operators.sftp import SFTPOperator
from airflow.providers.sftp.sensors.sftp import SFTPSensor
from results import save_results

with DAG("remote", schedule=None) as dag:
    SSHOperator(task_id="echo", ssh_hook=SSHHook("box", timeout=60), command="echo {{ ds }}")
    put = SFTPOperator(
        task_id="put", ssh_conn_id="box", local_filepath="report", remote_filepath="/{{ ds }}"
    )
    wait = SFTPSensor(task_id="wait", sftp_conn_id="box", path="/{{ ds }}", poke_interval=0.05)
    get = SFTPOperator(
        task_id="get",
        ssh_conn_id="box",
        operation="get",
        local_filepath="fetched",
        remote_filepath="/{{ ds }}",
    )
    put >> wait >> get
    save_results(dag)
