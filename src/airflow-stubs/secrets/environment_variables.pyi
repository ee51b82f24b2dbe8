# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.runtime.secrets import EnvironmentVariablesBackend as EnvironmentVariablesBackend
from tidewheel.sdk.runtime.secrets import CONN_ENV_PREFIX as CONN_ENV_PREFIX
from tidewheel.sdk.runtime.secrets import VAR_ENV_PREFIX as VAR_ENV_PREFIX
