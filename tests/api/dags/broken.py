from airflow.sdk import DAG

DAG("broken", schedule=1 / 0)
