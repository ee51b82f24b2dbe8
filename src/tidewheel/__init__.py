"""tidewheel runs Apache Airflow DAG files, unmodified, on an engine of its own."""

__version__ = "0.1.0"
