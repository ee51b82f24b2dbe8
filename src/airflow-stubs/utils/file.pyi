# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tempfile import TemporaryDirectory as TemporaryDirectory
from tidewheel.sdk.runtime.system import mkdirs as mkdirs
from tidewheel.sdk.runtime.system import open_maybe_zipped as open_maybe_zipped
from tidewheel.sdk.runtime.system import correct_maybe_zipped as correct_maybe_zipped
