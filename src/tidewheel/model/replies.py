"""Reading the reply to a request."""

from functools import cache
from typing import Any, TypeVar

from msgspec import msgpack

from tidewheel.model.errors import ERRORS_BY_NAME, UserError
from tidewheel.model.messages import Reply
from tidewheel.model.requests import BaseRequest

Answer = TypeVar("Answer")


@cache
def answer_decoder(answer_type: Any) -> "msgpack.Decoder[Any]":
    return msgpack.Decoder(answer_type)


def answer_in(reply: Reply, request: BaseRequest[Answer]) -> Answer:
    if reply.error:
        kind, message = reply.error
        raise ERRORS_BY_NAME.get(kind, UserError)(message)
    answer: Answer = answer_decoder(request.answer_type).decode(reply.answer)
    return answer
