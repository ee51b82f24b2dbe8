# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.imports import import_string as import_string
from tidewheel.sdk.imports import qualname as qualname
from tidewheel.sdk.runtime.helpers import iter_namespace as iter_namespace
from tidewheel.sdk.runtime.helpers import is_valid_dotpath as is_valid_dotpath
