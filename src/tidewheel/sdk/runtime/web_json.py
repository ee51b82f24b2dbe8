"""The JSON encoder that Airflow's pages used, and that providers borrow."""

import json
from datetime import date
from decimal import Decimal
from typing import Any


class WebEncoder(json.JSONEncoder):
    def default(self, o: Any) -> Any:
        if isinstance(o, date):
            return o.isoformat()
        if isinstance(o, Decimal):
            return int(o) if o == o.to_integral_value() else float(o)
        if isinstance(o, bytes):
            return o.decode(errors="backslashreplace")
        return o.tolist() if hasattr(o, "tolist") else super().default(o)  # NumPy's values
