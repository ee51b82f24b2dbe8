from datetime import datetime

from airflow import DAG
from airflow.operators.python import PythonOperator
from airflow.utils.task_group import TaskGroup

MARKUP = "</script><img src=x onerror=alert(1)><b class=injected>bold</b>"
DOCS = f"""
{MARKUP}

[bad](javascript:alert(1)) [data](data:text/html,x) [good](https://example.com/docs)
![image](https://example.com/image.png)

| left | right |
|:-----|------:|
| a    | b     |
"""


def speak(text, ti):
    print(text)
    ti.xcom_push(text, text)
    raise ValueError(text)


with (
    DAG(
        "markup",
        dag_display_name=MARKUP,
        description=MARKUP,
        doc_md=DOCS,
        tags=[MARKUP],
        params={"text": MARKUP},
        default_args={"owner": MARKUP},
        schedule=None,
        start_date=datetime(2020, 1, 1),
        is_paused_upon_creation=False,
    ),
    TaskGroup("group", tooltip=MARKUP),
):
    PythonOperator(
        task_id="speak",
        task_display_name=MARKUP,
        doc_md=DOCS,
        python_callable=speak,
        op_args=[MARKUP],
    )
