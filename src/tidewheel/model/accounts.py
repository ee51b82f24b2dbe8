"""Who may use the pages and the API."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct


class Role(StrEnum):
    """Each role may do all that those before it may."""

    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMIN = "admin"


_RANK = {role: rank for rank, role in enumerate(Role)}


class Account(Struct, frozen=True):
    username: str
    role: Role
    email: str | None
    full_name: str | None
    created_at: datetime

    def may_act_as(self, role: Role | str) -> bool:
        return _RANK[self.role] >= _RANK[Role(role)]
