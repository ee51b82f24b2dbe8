# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.runtime.system import patch_environ as patch_environ
from tidewheel.sdk.runtime.system import execute_in_subprocess as execute_in_subprocess
