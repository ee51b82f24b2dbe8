"""Health, version, metrics and the OpenAPI document."""

from typing import Any

from fastapi import Request
from fastapi.openapi.utils import get_openapi
from fastapi.responses import JSONResponse, PlainTextResponse
from pydantic import BaseModel

import tidewheel
from tidewheel.model.accounts import Role
from tidewheel.service import metrics
from tidewheel.web.api.shapes import PREFIX
from tidewheel.web.gate import CurrentStore, GatedRoute, Router, allow, anyone
from tidewheel.web.health import HEALTH_PATH, health_report

router = Router(tags=["Monitor"])

AIRFLOW_VERSION = "3.4.1"  # whose API this follows; clients choose their behaviour by it
_ERROR = {
    "description": "`detail` names the cause: a sentence, or for a 422 a list of faults.",
    "content": {"application/json": {"schema": {"type": "object", "required": ["detail"]}}},
}


class VersionInfo(BaseModel):
    version: str
    git_version: str
    tidewheel_version: str


@router.get(HEALTH_PATH)
@allow(anyone)
def get_health(store: CurrentStore) -> dict[str, dict[str, Any]]:
    """Always 200: read each part's `status`."""
    return health_report(store)


@router.get(PREFIX + "/version")
@allow(anyone)
async def get_version() -> VersionInfo:
    own = tidewheel.__version__
    return VersionInfo(
        version=AIRFLOW_VERSION, git_version=f"tidewheel {own}", tidewheel_version=own
    )


@router.get("/metrics", response_class=PlainTextResponse)
@allow(Role.VIEWER)
def get_metrics(store: CurrentStore) -> PlainTextResponse:
    """For Prometheus."""
    return PlainTextResponse(metrics.exposition(store), media_type="text/plain; version=0.0.4")


@router.get("/openapi.json", include_in_schema=False)
@router.get(PREFIX + "/openapi.json", include_in_schema=False)
@allow(anyone)
def get_document(request: Request) -> JSONResponse:
    app = request.app
    app.openapi_schema = app.openapi_schema or _document(app.routes)
    return JSONResponse(app.openapi_schema)


def _document(routes: list[GatedRoute]) -> dict[str, Any]:
    document = get_openapi(
        title="tidewheel",
        version=tidewheel.__version__,
        description="Apache Airflow 3's REST API, and a few routes of tidewheel's own.",
        routes=routes,
    )
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for route in filter(lambda route: route.include_in_schema, routes):
        for method in route.methods or ():
            operation = document["paths"][route.path_format][method.lower()]
            operation["operationId"] = route.name
            operation["responses"].pop("422", None)
            operation["responses"]["4XX"] = _ERROR
            if isinstance(role := route.policy.who, Role):
                operation |= {"security": [{"token": []}], "x-least-role": role}
    return document
