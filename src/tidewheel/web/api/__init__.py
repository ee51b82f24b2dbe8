"""The REST API: Airflow 3's `/api/v2`, and a few routes of our own."""

from tidewheel.web.api import auth

ROUTERS = (auth.router,)
