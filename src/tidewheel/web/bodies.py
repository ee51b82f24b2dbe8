"""Reading a request's body: bounded, and free of what the store could not hold."""

from collections.abc import AsyncGenerator
from typing import Any

import msgspec
from fastapi import HTTPException, Request

MAX_JSON_DEPTH = 64
_INT64 = range(-(2**63), 2**63)


class BoundedRequest(Request):
    def __init__(self, request: Request, max_bytes: int) -> None:
        super().__init__(request.scope, request.receive)
        self._max_bytes = max_bytes

    async def stream(self) -> AsyncGenerator[bytes, None]:
        self._check_size(int(self.headers.get("content-length", 0)))
        size = 0
        async for chunk in super().stream():
            size += len(chunk)
            self._check_size(size)
            yield chunk

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            raise HTTPException(413, f"The body is larger than the limit, {self._max_bytes} bytes.")

    async def json(self) -> Any:
        body = (await self.body()).removeprefix(b"\xef\xbb\xbf")
        try:
            # Unlike the standard library's, this decoder refuses NaN and lone surrogates.
            value = msgspec.json.decode(body)
            _check_json(value, MAX_JSON_DEPTH)
        except RecursionError:
            raise HTTPException(422, f"The JSON nests deeper than {MAX_JSON_DEPTH}.") from None
        except (msgspec.DecodeError, ValueError) as error:
            raise HTTPException(422, f"The body is not usable JSON: {error}.") from None
        return value


def _check_json(value: Any, depth_left: int) -> None:
    if isinstance(value, dict | list):
        if not depth_left:
            raise RecursionError
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            _check_json(item, depth_left - 1)
    elif isinstance(value, str) and "\0" in value:
        raise ValueError("a string contains a NUL character")
    elif isinstance(value, int) and value not in _INT64:
        raise ValueError("an integer needs more than 64 bits; send it as a string")
