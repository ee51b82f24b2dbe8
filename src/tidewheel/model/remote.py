"""What a remote worker and the scheduler say to each other, through the API server.

A worker posts a `Parcel` and gets `Orders`. It repeats a parcel until it is answered, so every
part of one is safe to apply twice.
"""

from msgspec import Struct

from tidewheel.model.messages import Ask, LogText, Permit, Rendered, Reply, StartTry, TryEnded
from tidewheel.model.spec import Generation

EXCHANGE_PATH = "/worker/exchange"
SECRET_FILE = "worker.key"  # in the state folder
MEDIA_TYPE = "application/msgpack"
MAX_PARCEL_BYTES = 2**30  # every slot of a large worker may send a part of an XCom at once
# A worker kills its tries when this share of the scheduler's patience is gone, well before the end.
_SHARE_OF_TIMEOUT = 0.6


def permit_from(in_touch_at: float, timeout: float) -> Permit:
    """For tries that go to someone else no sooner than `timeout` after that monotonic time."""
    return Permit(in_touch_at + _SHARE_OF_TIMEOUT * timeout)


class Report(Struct):
    """The part of a parcel that the scheduler sees."""

    claims: list[int] = []  # attempts that the broker offered it
    holding: list[int] = []  # attempts that it is running
    news: list[Rendered | TryEnded] = []


class Parcel(Struct):
    worker: str  # unique to one start of one worker
    serial: int
    report: Report | None = None
    asks: list[Ask] = []
    logs: list[LogText] = []


class Orders(Struct):
    # The scheduler gives up on a worker's tries after this long without a report from it.
    timeout: float
    is_answered: bool = True  # False if the report is on record, but no scheduler has read it yet
    starts: list[StartTry] = []
    imported_from: Generation | None = None  # the project's Airflow; it comes with `starts`
    stops: list[int] = []
    replies: list[Reply] = []
