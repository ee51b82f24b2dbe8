# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.runs.context import context_to_airflow_vars as context_to_airflow_vars
from tidewheel.sdk.runs.context import AIRFLOW_VAR_NAME_FORMAT_MAPPING as AIRFLOW_VAR_NAME_FORMAT_MAPPING
from tidewheel.sdk.runs.context import DEFAULT_FORMAT_PREFIX as DEFAULT_FORMAT_PREFIX
from tidewheel.sdk.runs.context import ENV_VAR_FORMAT_PREFIX as ENV_VAR_FORMAT_PREFIX
from tidewheel.sdk.tasks.callables import KeywordParameters as KeywordParameters
from tidewheel.sdk.tasks.callables import determine_kwargs as determine_kwargs
from tidewheel.sdk.tasks.callables import make_kwargs_callable as make_kwargs_callable
