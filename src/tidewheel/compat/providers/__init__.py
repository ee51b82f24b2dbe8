"""Installing Apache's provider packages without Apache Airflow, and saying which are missing."""
