"""Keeping secrets out of logs, rendered fields and error messages."""

import json
from typing import Any
from urllib.parse import quote, quote_plus

from tidewheel.model.messages import Rendered
from tidewheel.worker.protocol import encodable

_STARS = b"***"


class Masker:
    def __init__(self) -> None:
        self._secrets: set[bytes] = set()
        self._held = b""

    def add(self, secret: str) -> None:
        """Also covers the forms it takes in a repr, in JSON, in a URL and in a shell command."""
        if secret.strip():
            forms = (
                secret,
                secret.strip(),
                repr(secret)[1:-1],
                json.dumps(secret)[1:-1],
                quote(secret, safe=""),
                quote_plus(secret),
                secret.replace("'", "'\"'\"'"),
            )
            self._secrets.update(form.encode() for form in forms)

    def text(self, text: str) -> str:
        data = encodable(text).encode()
        return _starred(data, self._spans(data)).decode()

    def value(self, value: Any) -> Any:
        """Mask every string within plain data."""
        if not self._secrets:
            return value
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self.value(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        return value

    def rendered(self, rendered: Rendered) -> Rendered:
        shown = self.value([rendered.fields, rendered.links, rendered.map_label])
        return Rendered(rendered.attempt, *shown)

    def feed(self, chunk: bytes) -> bytes:
        """Mask a stream. An ending that could be the start of a secret is held back."""
        if not self._secrets:
            return chunk
        data = self._held + chunk
        spans = self._spans(data)
        cut = min(_unfinished_start(data, secret) for secret in self._secrets)
        if spans and spans[-1][1] > cut:
            cut = min(cut, next(start for start, end in spans if end > cut))
        self._held = data[cut:]
        return _starred(data[:cut], [span for span in spans if span[1] <= cut])

    def finish(self) -> bytes:
        held, self._held = self._held, b""
        return _starred(held, self._spans(held))

    def _spans(self, data: bytes) -> list[tuple[int, int]]:
        """Where the secrets are, in order. Two that overlap make one span."""
        found = []
        for secret in self._secrets:
            end = 0
            while (start := data.find(secret, end)) >= 0:
                end = start + len(secret)
                found.append((start, end))
        merged: list[tuple[int, int]] = []
        for start, end in sorted(found):
            if merged and start < merged[-1][1]:
                merged[-1] = merged[-1][0], max(end, merged[-1][1])
            else:
                merged.append((start, end))
        return merged


def _unfinished_start(data: bytes, secret: bytes) -> int:
    start = max(0, len(data) - len(secret) + 1)
    while (start := data.find(secret[:1], start)) >= 0:
        if secret.startswith(data[start:]):
            return start
        start += 1
    return len(data)


def _starred(data: bytes, spans: list[tuple[int, int]]) -> bytes:
    kept, position = [], 0
    for start, end in spans:
        kept.append(data[position:start])
        position = end
    return _STARS.join([*kept, data[position:]])
