# mypy: disable-error-code="import-not-found, import-untyped, misc"
from airflow.providers.http.operators.http import HttpOperator


class SimpleHttpOperator(HttpOperator):
    """HttpOperator under its first name."""
