# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.standard.files import FileTrigger as FileTrigger
from tidewheel.sdk.standard.files import FileDeleteTrigger as FileDeleteTrigger
from tidewheel.sdk.standard.files import DirectoryFileDeleteTrigger as DirectoryFileDeleteTrigger
