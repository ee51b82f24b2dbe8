"""The pages. The server renders them; `static/page.js` keeps them live and sends their forms."""

from tidewheel.web.gate import Router
from tidewheel.web.pages import (
    assets,
    backfills,
    browse,
    changes,
    dag_actions,
    dag_views,
    home,
    live,
    login,
    logs,
    resources,
)
from tidewheel.web.pages.rendering import error_page

__all__ = ["error_page", "router"]

router = Router()
for _part in (
    *(home, dag_views, logs, live, browse, assets),
    *(dag_actions, changes, backfills, resources, login),
):
    router.routes.extend(_part.router.routes)
