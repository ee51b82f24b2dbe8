import pytest

pytestmark = pytest.mark.timeout(600)  # the first test installs the providers


def test_a_pods_variables_are_masked_by_name(lab):
    lab.write(
        "pod.py",
        """
        from airflow import DAG
        from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator

        with DAG("pod", schedule=None):
            variables = {"DB_PASSWORD": "hunter2", "DB_HOST": "warehouse"}
            KubernetesPodOperator(task_id="pod", image="job", env_vars=variables)
        """,
    )
    shown = lab.run("tasks", "render", "pod", "pod", "2026-05-01").stdout
    assert "warehouse" in shown and "hunter2" not in shown
