"""`dag.test()`."""

from typing import Any

# The DAGs under test. A forked worker runs these instead of loading their files.
held_dags: dict[str, Any] = {}
