"""How long a failed task waits."""

from math import ceil
from zlib import crc32

from tidewheel.model.records import TaskInstance
from tidewheel.model.spec import TaskSpec


def retry_delay(spec: TaskSpec, record: TaskInstance, longest_backoff: float) -> float:
    """Seconds until the next try. A backoff adds up to as much again, to spread retries out."""
    delay = spec.retry_delay
    if spec.retry_backoff > 0 and spec.retry_backoff != 1:
        try:
            least = max(1, ceil(delay * float(spec.retry_backoff) ** (record.try_number - 1)))
        except OverflowError:
            least = ceil(longest_backoff) if delay else 1
        seed = f"{record.run}/{record.task_id}/{record.map_index}/{record.try_number}"
        delay = min(least + crc32(seed.encode()) % least, longest_backoff)
        if spec.max_retry_delay:
            delay = min(delay, spec.max_retry_delay)
    return delay
