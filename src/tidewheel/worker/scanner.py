"""Deciding which files to parse, and parsing a few at a time."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from tidewheel.model.messages import FileGone, Parsed, Reply, Scan, Scanned
from tidewheel.model.requests import GetVariable
from tidewheel.sdk.discovery import find_dag_files
from tidewheel.worker import fingerprints
from tidewheel.worker.context import Context
from tidewheel.worker.fingerprints import Fingerprint, Stamp
from tidewheel.worker.parsing import ParseJob, variable_checksum
from tidewheel.worker.protocol import Imports, encodable
from tidewheel.worker.warmth import Warmth
from tidewheel.worker.watcher import Watcher

_AT_ONCE = min(8, os.cpu_count() or 1) + 1
# A parse that takes this long no longer counts against `_AT_ONCE`, up to a point.
_SLOW_SECONDS = 0.2
_MAX_AT_ONCE = 32
_RETRIES = 2
_OUTSIDE_SECONDS = 1


@dataclass
class PendingScan:
    answer: Scanned
    awaited: set[str]


class Scanner:
    def __init__(self, context: Context, warmth: Warmth) -> None:
        self._context = context
        self._warmth = warmth
        self._known: dict[str, Fingerprint | None] = {}
        self._urgent: dict[str, None] = {}  # ordered sets: changed files go before expired ones
        self._routine: dict[str, None] = {}
        self._running: dict[str, ParseJob] = {}
        self._quick: set[ParseJob] = set()
        self._cut_off: Counter[str] = Counter()
        self._scans: list[PendingScan] = []
        self._watcher: Watcher | None = None
        self._depended_on: dict[str, Stamp | None] | None = None
        self._outside: list[tuple[str, Stamp | None]] = []
        warmth.parsed_imports = self._imports_of

    def scan(self, scan: Scan) -> None:
        if scan.generations is not None and scan.generations != self._context.generations:
            self._context.generations = scan.generations
            self._warmth.forget_files()
            for file in list(self._running):
                self._parse_again(file)
        if scan.known is not None:
            self._known = {file: fingerprints.decode(data) for file, data in scan.known.items()}
            self._depended_on = None
        if scan.watch and not self._watcher:
            self._start_watching()
        if scan.only is None:
            self._check_variables(lambda: self._answer(scan, self._find_changes()))
        else:
            self._answer(scan, self._parse_only(scan.only))

    def reparse_readers(self, keys: Iterable[str]) -> None:
        wanted = set(keys)
        for file, known in self._known.items():
            if known and not wanted.isdisjoint(known.inputs.variables):
                self._parse_again(file)
        for file, job in list(self._running.items()):
            if not wanted.isdisjoint(job.variables):
                self._parse_again(file)
        self._start_parses()

    def _answer(self, scan: Scan, files: list[str]) -> None:
        awaited = {*self._urgent, *self._routine, *self._running}
        if scan.only is not None:
            awaited &= set(scan.only)
        self._scans.append(PendingScan(Scanned(scan.token, tuple(files)), awaited))
        self._settle(None)
        self._start_parses()

    def _list_files(self) -> list[str]:
        found = find_dag_files(self._context.settings.dags_folder)
        return [file for file in found if encodable(file) == file]

    def _parse_only(self, only: tuple[str, ...]) -> list[str]:
        for file in only:
            if os.path.isfile(self._context.dag_path(file)):
                self._parse_again(file)
            else:
                self._forget(file)
        return self._list_files()

    def _find_changes(self) -> list[str]:
        files = self._list_files()
        for file in {*self._known, *self._running, *self._urgent}.difference(files):
            self._forget(file)
        verdicts: dict[tuple[str, Stamp | None], bool] = {}
        now = time.time()
        for file in files:
            known = self._known.get(file)
            if job := self._running.get(file):
                if fingerprints.has_changed(job.path, job.stamp):
                    self._parse_again(file)
            elif known is None or self._is_stale(known, verdicts):
                self._parse_again(file)
            elif known.expires is not None and known.expires <= now and file not in self._urgent:
                self._routine[file] = None
        return files

    def _is_stale(self, known: Fingerprint, verdicts: dict[tuple[str, Stamp | None], bool]) -> bool:
        pinned = self._context.generations
        return (
            known.setup != fingerprints.setup_checksum()
            or any(pinned.get(dag_id) != pin for dag_id, pin in known.pins.items())
            or fingerprints.environment_changed(known.inputs)
            or fingerprints.files_changed(known.inputs, verdicts)
        )

    def _check_variables(self, then: Callable[[], object]) -> None:
        """Variables are written without a scheduler, so ask for those that files have read."""
        readers: dict[str, dict[str, int]] = {}
        for file, known in self._known.items():
            for key, checksum in known.inputs.variables.items() if known else ():
                readers.setdefault(key, {})[file] = checksum

        def compare(key: str, reply: Reply) -> None:
            for file, checksum in readers.pop(key).items():
                if checksum != variable_checksum(reply) and file not in self._running:
                    self._parse_again(file)
            if not readers:
                then()

        if not readers:
            then()
        for key in list(readers):
            self._context.ask(GetVariable(key), None, partial(compare, key))

    def _parse_again(self, file: str) -> None:
        self._withdraw(file)
        self._urgent[file] = None

    def _withdraw(self, file: str) -> None:
        self._routine.pop(file, None)
        if job := self._running.pop(file, None):
            self._quick.discard(job)
            job.abandon()

    def _forget(self, file: str) -> None:
        self._withdraw(file)
        self._urgent.pop(file, None)
        if file in self._known:
            del self._known[file]
            self._depended_on = None
            self._context.scheduler.send(FileGone(file))
        self._settle(file)

    def _start_parses(self) -> None:
        while len(self._quick) < _AT_ONCE and len(self._running) < _MAX_AT_ONCE:
            if not (queue := self._urgent or self._routine):
                return
            file = next(iter(queue))
            del queue[file]
            known = self._known.get(file)
            may_retry = self._cut_off[file] < _RETRIES
            job = ParseJob(self._context, file, known, self._on_parsed, may_retry)
            self._running[file] = job
            self._quick.add(job)
            self._context.loop.after(_SLOW_SECONDS, partial(self._on_slow, job))
            parent, job.preloaded = self._warmth.for_parse(job.source, self._imports_of(file))
            parent.run(job)

    def _on_slow(self, job: ParseJob) -> None:
        if job in self._quick and job.process is None:  # it is only waiting for its parent
            self._context.loop.after(_SLOW_SECONDS, partial(self._on_slow, job))
        elif job in self._quick:
            self._quick.remove(job)
            self._start_parses()

    def _on_parsed(self, job: ParseJob, result: tuple[Parsed, Fingerprint] | None) -> None:
        del self._running[job.file]
        self._quick.discard(job)
        if result is None:
            self._cut_off[job.file] += 1
            self._urgent[job.file] = None
        else:
            parsed, fingerprint = result
            del self._cut_off[job.file]
            self._known[job.file] = fingerprint
            self._depended_on = None
            self._warmth.learn_imports(fingerprint.imports)
            self._context.scheduler.send(parsed)
            self._settle(job.file)
            # A module may have been saved after the parse read it, but before it was known here.
            if self._watcher and fingerprints.files_changed(fingerprint.inputs, {}):
                self._context.loop.after(_SLOW_SECONDS, self._refresh)
        self._start_parses()

    def _settle(self, file: str | None) -> None:
        for scan in list(self._scans):
            scan.awaited.discard(file)
            if not scan.awaited:
                self._scans.remove(scan)
                self._context.scheduler.send(scan.answer)

    def _imports_of(self, file: str) -> Imports:
        """Those of its last parse, provided that the file is still the same."""
        known, path = self._known.get(file), self._context.dag_path(file)
        if known and not fingerprints.has_changed(path, known.inputs.files.get(path)):
            return known.imports
        return {}

    def _start_watching(self) -> None:
        self._warmth.base()
        self._watcher = Watcher(self._context, self._on_changed)
        self._context.loop.after(_OUTSIDE_SECONDS, self._check_outside)
        self._schedule_pass()

    def _refresh(self) -> None:
        self._find_changes()
        self._start_parses()

    def _schedule_pass(self) -> None:
        def run() -> None:
            self._check_variables(self._refresh)
            self._schedule_pass()

        self._context.loop.after(max(1, self._context.settings.reparse_interval), run)

    def _dependencies(self) -> dict[str, Stamp | None]:
        if self._depended_on is None:
            known = filter(None, self._known.values())
            self._depended_on = {
                path: stamp for one in known for path, stamp in one.inputs.files.items()
            }
            folder = f"{self._context.settings.dags_folder}/"
            self._outside = [
                entry for entry in self._depended_on.items() if not entry[0].startswith(folder)
            ]
        return self._depended_on

    def _on_changed(self, paths: set[str] | None) -> None:
        """`paths` is None if anything may have changed."""
        if paths is None or any(map(self._matters, paths)):
            self._refresh()

    def _matters(self, path: str) -> bool:
        """Tasks may write data into the DAG folder all day."""
        dependencies = self._dependencies()
        return (
            os.path.splitext(path)[1] in (".py", ".zip", "")
            or path in dependencies
            or os.path.dirname(path) in dependencies
            or os.path.isdir(path)
        )

    def _check_outside(self) -> None:
        """Look at the modules and config files that lie outside the watched folder."""
        began = time.thread_time()
        self._dependencies()
        if not self._quick and any(fingerprints.has_changed(*one) for one in self._outside):
            self._refresh()
        rest = max(_OUTSIDE_SECONDS, 200 * (time.thread_time() - began))
        self._context.loop.after(rest, self._check_outside)
