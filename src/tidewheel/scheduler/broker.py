"""Celery's broker, which carries nothing but the ids of tries that wait for a worker."""

import logging
import queue
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from tidewheel.model.errors import UserError
from tidewheel.settings import Settings

log = logging.getLogger("tidewheel.broker")
TASK_NAME = "tidewheel.run_try"
_RETRY_SECONDS = 1


def _queue_name(name: str) -> str:
    return f"tidewheel.{name}"  # so that a broker can be shared with an Airflow


def celery_app(settings: Settings) -> Any:
    if not settings.broker_url:
        raise UserError(
            "CeleryExecutor needs a broker. Set AIRFLOW__CELERY__BROKER_URL, "
            "for example to redis://localhost:6379/0."
        )
    try:
        from celery import Celery
    except ImportError:
        raise UserError("CeleryExecutor needs tidewheel's `celery` extra. Install it.") from None
    app = Celery("tidewheel", broker=settings.broker_url, set_as_current=False)
    app.conf.update(
        task_ignore_result=True,
        broker_transport_options={"socket_timeout": 10, "socket_connect_timeout": 5},
    )
    return app


class _Outages:
    """Says once that the broker is away, and once that it is back."""

    def __init__(self) -> None:
        self._is_away = False

    def failed(self, error: Exception) -> None:
        if not self._is_away:
            log.warning("The broker does not answer (%s). Trying again until it does.", error)
        self._is_away = True
        time.sleep(_RETRY_SECONDS)

    def worked(self) -> None:
        if self._is_away:
            log.info("The broker answers again.")
        self._is_away = False


class Publisher:
    """Publishes on a thread, so that a slow or absent broker never holds up the scheduler."""

    def __init__(self, settings: Settings) -> None:
        self._app = celery_app(settings)
        self._offers: queue.SimpleQueue[tuple[int, str] | None] = queue.SimpleQueue()
        self._is_closed = False
        threading.Thread(target=self._run, name="publisher", daemon=True).start()

    def offer(self, attempt: int, queue_name: str) -> None:
        self._offers.put((attempt, queue_name))

    def close(self) -> None:
        self._is_closed = True
        self._offers.put(None)

    def _run(self) -> None:
        outages, offer = _Outages(), None
        while not self._is_closed:
            try:
                with self._app.connection_for_write() as connection:
                    producer = self._app.amqp.Producer(connection)
                    while offer := offer or self._offers.get():
                        attempt, name = offer
                        options = {"queue": _queue_name(name), "producer": producer, "retry": False}
                        self._app.send_task(TASK_NAME, (attempt,), **options)
                        outages.worked()
                        offer = None
            except Exception as error:  # each transport has errors of its own
                outages.failed(error)


def offers(app: Any, queue_names: Sequence[str]) -> Iterator[int]:
    """Attempt ids, each taken from the broker only when it is asked for.

    A message is acknowledged at once. The scheduler offers a try again until it is claimed, and
    only the first claim wins, so neither a lost message nor a redelivered one does any harm.
    """
    queues = [app.amqp.queues[_queue_name(name)] for name in queue_names]
    outages = _Outages()
    received: list[Any] = []
    while True:
        try:
            with app.connection_for_read() as connection:
                connection.ensure_connection(max_retries=0)
                options = {"on_message": received.append, "prefetch_count": 1}
                with app.amqp.TaskConsumer(connection.default_channel, queues, **options):
                    outages.worked()
                    while True:
                        with suppress(TimeoutError):
                            connection.drain_events(timeout=1)
                        while received:
                            message = received.pop()
                            message.ack()
                            if message.headers.get("task") == TASK_NAME:
                                yield int(message.decode()[0][0])
        except Exception as error:
            received.clear()
            outages.failed(error)
