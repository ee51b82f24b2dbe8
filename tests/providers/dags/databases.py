from airflow import DAG
from airflow.decorators import task
from airflow.hooks.base import BaseHook
from airflow.hooks.postgres_hook import PostgresHook
from airflow.models.baseoperator import chain
from airflow.operators.postgres_operator import PostgresOperator
from airflow.providers.common.sql.operators import sql
from airflow.providers.common.sql.operators.generic_transfer import GenericTransfer
from airflow.providers.common.sql.sensors.sql import SqlSensor
from airflow.providers.sqlite.operators.sqlite import SqliteOperator
from results import save_results

with DAG("databases", schedule=None, default_args={"postgres_conn_id": "shop"}) as dag:

    @task
    def insert():
        hook = PostgresHook("shop")
        hook.insert_rows("sales", [("2026-05-02", 5)], ["day", "n"])
        hook.insert_rows("public.sales", [("2026-05-02", 7)], ["day", "n"], replace=True)
        return [type(BaseHook.get_hook("shop")).__name__, type(hook.dialect).__name__]

    @task.sql(conn_id="shop")
    def decorated():
        return "SELECT '{{ ds_nodash }}'"

    chain(
        PostgresOperator(task_id="create", sql="create.sql", params={"n": 3}),
        insert(),
        SqlSensor(task_id="sense", conn_id="shop", sql="SELECT count(*) FROM sales"),
        sql.SQLValueCheckOperator(
            task_id="check", conn_id="shop", sql="SELECT sum(n) FROM sales", pass_value=10
        ),
        sql.SQLColumnCheckOperator(
            task_id="columns",
            conn_id="shop",
            table="sales",
            column_mapping={"n": {"min": {"geq_to": 3}}},
        ),
        SqliteOperator(task_id="create_copy", sql="CREATE TABLE sales (day, n integer)"),
        GenericTransfer(
            task_id="copy",
            sql="SELECT * FROM sales",
            source_conn_id="shop",
            destination_conn_id="sqlite_default",
            destination_table="sales",
        ),
        sql.SQLExecuteQueryOperator(
            task_id="copied", conn_id="sqlite_default", sql="SELECT * FROM sales ORDER BY day"
        ),
        PostgresOperator.partial(
            task_id="mapped", runtime_parameters={"search_path": "a, b"}
        ).expand(sql=["SELECT 1", "SHOW search_path"]),
        decorated(),
    )
    save_results(dag)
