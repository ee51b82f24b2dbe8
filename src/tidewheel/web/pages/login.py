"""Logging in and out. These are the only forms that work without JavaScript."""

from urllib.parse import unquote

from fastapi import Response
from fastapi.responses import RedirectResponse

from tidewheel.model.accounts import Role
from tidewheel.model.errors import UserError
from tidewheel.web import gate
from tidewheel.web.errors import problem_of
from tidewheel.web.gate import Router, allow, anyone
from tidewheel.web.pages.forms import Posted
from tidewheel.web.pages.rendering import CurrentVisit

router = Router()

_WANTED = "tidewheel_wanted"


@router.get("/login")
@allow(anyone)
def login_page(visit: CurrentVisit) -> Response:
    return visit.render("login.html", username="", problem="")


@router.post("/login")
@allow(anyone)
def log_in(visit: CurrentVisit, form: Posted) -> Response:
    # The gate remembers a link to a DAG's page that was followed with no login.
    wanted = unquote(visit.request.cookies.get(_WANTED, ""))
    response = RedirectResponse(wanted if wanted.startswith("/dags/") else "/", 303)
    response.delete_cookie(_WANTED)
    username = form.text("username")
    try:
        gate.log_in(visit.request, response, username, form.raw("password"))
    except UserError as error:
        problem = problem_of(error)
        page = visit.render("login.html", problem.status, username=username, problem=str(error))
        page.headers.update(problem.headers or {})
        return page
    return response


@router.post("/logout")
@allow(Role.VIEWER)
def log_out(visit: CurrentVisit) -> Response:
    response = RedirectResponse("/login", 303)
    gate.log_out(visit.request, response)
    return response
