"""Run ids, spelt as each generation of Airflow spells them."""

import random
import string
from datetime import datetime

from tidewheel.model.spec import Generation
from tidewheel.model.states import RunType


def run_id_for(
    run_type: RunType, generation: Generation, logical_date: datetime | None, run_after: datetime
) -> str:
    """Generation 2 names a run after its logical date, and generation 3 after when it is due."""
    if logical_date is None:
        # Nothing else keeps apart two dateless runs that are due at the same instant.
        suffix = random.SystemRandom().choices(string.ascii_letters + string.digits, k=8)
        return f"{run_type}__{run_after.isoformat()}_{''.join(suffix)}"
    return f"{run_type}__{(logical_date if generation == 2 else run_after).isoformat()}"
