# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.standard.subprocess_hook import SubprocessHook as SubprocessHook
from tidewheel.sdk.standard.subprocess_hook import SubprocessResult as SubprocessResult
from tidewheel.sdk.standard.subprocess_hook import working_directory as working_directory
