"""A worker on another machine: the same worker process, with the API server for a scheduler."""

import logging
import os
import queue
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from typing import Protocol

from tidewheel.model import messages as m
from tidewheel.model.errors import UserError
from tidewheel.model.remote import Orders, Parcel, Report, permit_from
from tidewheel.model.requests import Submit
from tidewheel.model.wire import Wire
from tidewheel.settings import Settings, generation
from tidewheel.worker.api_client import Api

log = logging.getLogger("tidewheel.worker")

_REPORT_SECONDS = 1.0
_RETRY_SECONDS = 0.25
_LAST_REPORT_SECONDS = 5
_PARCEL_LOG_BYTES = 4 * 2**20


class LocalWorker(Protocol):
    wire: Wire[m.FromWorker]

    def close(self) -> None: ...


# An int is an offered attempt.
Event = int | m.FromWorker | m.Permit | Orders | UserError | EOFError | None


class RemoteWorker:
    """One loop owns all state. Threads only wait: on the broker, the API and the local worker."""

    def __init__(
        self, settings: Settings, name: str, slots: int, api: Api, spawn: Callable[[], LocalWorker]
    ) -> None:
        self._settings, self._name, self._api, self._spawn = settings, name, api, spawn
        self._identity = f"{socket.gethostname()}/{os.getpid()}/{secrets.token_hex(3)}"
        self._events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._parcels: queue.SimpleQueue[Parcel] = queue.SimpleQueue()
        self._free_slots = threading.Semaphore(slots)
        self._serials = count()
        self._next = self._empty_parcel()
        self._in_flight: Parcel | None = None
        self._replies_are_stale = False  # they are for a local worker that has ended
        self._running: set[int] = set()
        self._stopping: set[int] = set()
        self._busy: set[int] = set()  # from an offer until its claim is refused or its end is heard
        self._log_room = threading.Event()
        self._log_bytes = 0
        self._reported_at = 0.0
        self._permit = m.Permit(0)  # the local worker enforces it, even if this process is frozen
        self._stop_requests = 0
        self._is_ending_tries = False

    def request_stop(self) -> None:
        """Safe in a signal handler. The first lets tries finish; the second stops them."""
        self._stop_requests += 1
        self._events.put(None)

    def run(self, offers: Iterator[int]) -> None:
        self._start_local()
        for work in (lambda: self._take_offers(offers), self._post_parcels):
            threading.Thread(target=work, daemon=True).start()
        self._dispatch_parcel()  # a wrong address or secret shows at once
        try:
            while not self._stop_requests:
                self._step()
            self._shut_down()
        finally:
            self._local.close()

    def _step(self) -> None:
        with suppress(queue.Empty):
            self._handle(self._events.get(timeout=_RETRY_SECONDS if self._busy else None))
            while True:
                self._handle(self._events.get_nowait())
        self._send_if_due(time.monotonic())

    def _shut_down(self) -> None:
        deadline = time.monotonic() + self._settings.shutdown_grace
        while self._busy and self._stop_requests == 1 and time.monotonic() < deadline:
            self._step()
        self._is_ending_tries = True
        for attempt in self._running - self._stopping:
            self._tell_local(m.StopTry(attempt, "the worker is shutting down"))
        deadline, heard = time.monotonic() + self._settings.kill_grace, self._stop_requests
        while self._running and self._stop_requests == heard and time.monotonic() < deadline:
            self._step()
        deadline = time.monotonic() + _LAST_REPORT_SECONDS
        while self._busy and time.monotonic() < deadline:
            self._cut_off("the worker is shutting down")  # a claim may yet be granted
            self._step()

    # The local worker

    def _start_local(self) -> None:
        local = self._local = self._spawn()
        local.wire.socket.setblocking(True)
        local.wire.send(m.Configure(str(self._settings.dags_folder), self._name, forward_logs=True))
        local.wire.send(self._permit)
        self._log_room.set()
        self._reader = threading.Thread(target=self._read_local, args=(local,), daemon=True)
        self._reader.start()

    def _read_local(self, local: LocalWorker) -> None:
        with suppress(EOFError, OSError):
            while self._log_room.wait():
                for message in local.wire.receive():
                    self._events.put(message)
        self._events.put(EOFError())

    def _tell_local(self, message: m.ToWorker) -> None:
        with suppress(OSError):  # its death arrives as an event
            self._local.wire.send(message)

    def _cut_off(self, why: str, *, has_died: bool = False) -> None:
        """End every try at once, by ending the local worker, and start another."""
        if not (self._running or has_died):
            return
        log.warning("Ending %d running tries, because %s.", len(self._running), why)
        self._local.close()
        self._log_room.set()
        self._reader.join()
        late = [self._events.get() for _ in range(self._events.qsize())]
        for event in late:
            if isinstance(event, m.Message) and not isinstance(event, m.Ask):
                self._handle(event)
            elif not isinstance(event, EOFError | m.Ask):
                self._events.put(event)
        for attempt in sorted(self._running):
            self._handle(m.TryEnded(attempt, m.Outcome("interrupted", f"Cut off, because {why}.")))
        self._next.asks.clear()
        self._replies_are_stale = self._in_flight is not None
        self._start_local()

    # Events

    def _handle(self, event: Event) -> None:
        report = self._next.report
        assert report
        match event:
            case int() if event in self._busy or self._stop_requests:
                self._free_slots.release()
            case int():
                self._busy.add(event)
                report.claims.append(event)
            case m.Permit():
                self._permit = event
                self._tell_local(event)
            case Orders():
                self._follow(event)
            case m.LogText():
                self._next.logs.append(event)
                self._log_bytes += len(event.data)
                if self._log_bytes > _PARCEL_LOG_BYTES:
                    self._log_room.clear()
            case m.Ask():
                self._next.asks.append(event)
            case m.Rendered():
                report.news.append(event)
            case m.TryEnded():
                if self._is_ending_tries and event.outcome.has_failed:
                    event.outcome = m.Outcome("interrupted", "The worker was shutting down.")
                if event.outcome.result == "interrupted":
                    log.warning("Try %d: %s", event.attempt, event.outcome.error)
                report.news.append(event)
                self._running.discard(event.attempt)
                self._stopping.discard(event.attempt)
                self._free_slots.release()
            case EOFError():
                self._cut_off("their worker process died", has_died=True)
            case UserError():
                raise event

    def _follow(self, orders: Orders) -> None:
        parcel, self._in_flight = self._in_flight, None
        assert parcel
        if orders.imported_from and orders.imported_from != generation.imported_from():
            generation.record_import(self._settings, orders.imported_from)
        for start in orders.starts:
            self._running.add(start.attempt)
            self._tell_local(start)
        for reply in () if self._replies_are_stale else orders.replies:
            self._tell_local(reply)
        self._replies_are_stale = False
        for attempt in self._running.intersection(orders.stops) - self._stopping:
            self._stopping.add(attempt)
            self._tell_local(m.StopTry(attempt, "its task was cleared, marked or given up"))
        if report := parcel.report:
            for refused in set(report.claims) - self._running:
                self._busy.discard(refused)
                self._free_slots.release()
            self._busy -= {each.attempt for each in report.news if isinstance(each, m.TryEnded)}

    # Parcels

    def _empty_parcel(self) -> Parcel:
        return Parcel(self._identity, next(self._serials), Report())

    def _send_if_due(self, now: float) -> None:
        parcel, report = self._next, self._next.report
        if self._in_flight or not report:
            return
        is_beat_due = self._running and now - self._reported_at >= _REPORT_SECONDS
        # A command waits for the scheduler. So does a report, but it renews the permit meanwhile.
        has_command = any(isinstance(ask.request, Submit) for ask in parcel.asks)
        if report.claims or report.news or is_beat_due or has_command:
            report.holding, self._reported_at = sorted(self._running), now
            self._dispatch_parcel(with_report=True)
        elif parcel.asks or self._log_bytes > _PARCEL_LOG_BYTES:
            self._dispatch_parcel()

    def _dispatch_parcel(self, *, with_report: bool = False) -> None:
        parcel, self._next = self._next, self._empty_parcel()
        parcel.report = parcel.report if with_report else None
        self._in_flight, self._log_bytes = parcel, 0
        self._log_room.set()
        self._parcels.put(parcel)

    def _post_parcels(self) -> None:
        while True:
            parcel, failures = self._parcels.get(), 0
            while True:
                sent_at = time.monotonic()
                try:
                    orders = self._api.post(parcel)
                except UserError as error:
                    self._events.put(error)
                    return
                except OSError as error:
                    failures += 1
                    if failures == 2:  # the first may only have met a connection that had idled
                        log.warning("%s does not answer (%s). Trying again.", self._api.url, error)
                    time.sleep(_RETRY_SECONDS if failures > 1 else 0)
                    continue
                if parcel.report:
                    self._events.put(permit_from(sent_at, orders.timeout))
                if orders.is_answered:
                    self._events.put(orders)
                    break

    def _take_offers(self, offers: Iterator[int]) -> None:
        while self._free_slots.acquire() and not self._stop_requests:
            self._events.put(next(offers))
