"""Typed messages over a stream socket: a four-byte length, then MessagePack."""

import socket
from typing import Generic, TypeVar

from msgspec import msgpack

Incoming = TypeVar("Incoming")

_HEADER = 4
_READ_SIZE = 2**16
_MIDWAY_READ_SIZE = 2**20  # in the middle of a message, which may be a large one
_encoder = msgpack.Encoder()


class Wire(Generic[Incoming]):
    """Works on a blocking socket, and on a non-blocking one inside a selector loop."""

    def __init__(self, sock: socket.socket, decoder: "msgpack.Decoder[Incoming]") -> None:
        self.socket = sock
        self._decoder = decoder
        self._received = bytearray()
        self._unsent = bytearray()

    def fileno(self) -> int:
        return self.socket.fileno()

    @property
    def is_midway(self) -> bool:
        """Whether part of a message has arrived."""
        return bool(self._received)

    def queue(self, message: object) -> None:
        body = _encoder.encode(message)
        self._unsent += len(body).to_bytes(_HEADER)
        self._unsent += body

    def flush(self) -> bool:
        """Send what is queued. False if some remains until the socket is writable again."""
        while self._unsent:
            try:
                del self._unsent[: self.socket.send(self._unsent)]
            except BlockingIOError:
                return False
        return True

    def send(self, message: object) -> bool:
        self.queue(message)
        return self.flush()

    def receive(self) -> list[Incoming]:
        """Read once and return the messages that are now whole. EOFError if the peer is gone."""
        try:
            data = self.socket.recv(_MIDWAY_READ_SIZE if self._received else _READ_SIZE)
        except BlockingIOError:
            return []
        except ConnectionResetError:
            raise EOFError from None
        if not data:
            raise EOFError
        received = self._received
        received += data
        messages = []
        while len(received) >= _HEADER:
            end = _HEADER + int.from_bytes(received[:_HEADER])
            if len(received) < end:
                break
            messages.append(self._decoder.decode(received[_HEADER:end]))
            del received[:end]
        return messages
