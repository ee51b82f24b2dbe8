"""Bearer tokens."""

from fastapi import Request, Response
from pydantic import BaseModel

from tidewheel.model.accounts import Role
from tidewheel.web.gate import Router, allow, anyone, log_out, new_login

router = Router(prefix="/auth", tags=["Login"])


class LoginBody(BaseModel):
    username: str
    password: str


class LoginResponse(BaseModel):
    access_token: str


@router.post("/token", status_code=201)
@router.post("/token/cli", status_code=201, include_in_schema=False)
@allow(anyone)
def create_token(request: Request, body: LoginBody) -> LoginResponse:
    """Exchange a password for a token that lasts a day."""
    return LoginResponse(access_token=new_login(request, body.username, body.password, "token"))


@router.delete("/token", status_code=204)
@allow(Role.VIEWER)
def revoke_token(request: Request, response: Response) -> None:
    """Revoke the token that this request is sent with."""
    log_out(request, response)
