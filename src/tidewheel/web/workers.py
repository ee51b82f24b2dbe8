"""The one route of remote workers. They have a shared secret, and no account."""

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from tidewheel.model.remote import EXCHANGE_PATH, MAX_PARCEL_BYTES, MEDIA_TYPE
from tidewheel.service import workers
from tidewheel.web.gate import CurrentStore, Router, allow, bearer_token

router = Router(include_in_schema=False)


async def has_worker_secret(request: Request) -> bool:
    return workers.is_authentic(request.app.state.store, bearer_token(request) or "")


@router.post(EXCHANGE_PATH)
@allow(has_worker_secret, max_body=MAX_PARCEL_BYTES)
async def exchange(request: Request, store: CurrentStore) -> Response:
    orders = await run_in_threadpool(workers.exchange, store, await request.body())
    return Response(orders, media_type=MEDIA_TYPE)
