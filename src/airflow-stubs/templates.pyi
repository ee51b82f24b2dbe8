# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.templating import Templater as Templater
from tidewheel.sdk.templating import LiteralValue as LiteralValue
from tidewheel.sdk.templating import SandboxedEnvironment as SandboxedEnvironment
from tidewheel.sdk.templating import NativeEnvironment as NativeEnvironment
