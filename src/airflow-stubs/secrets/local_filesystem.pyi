# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.runtime.secret_files import LocalFilesystemBackend as LocalFilesystemBackend
