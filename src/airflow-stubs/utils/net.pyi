# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.runtime.system import get_hostname as get_hostname
from tidewheel.sdk.runtime.system import getfqdn as getfqdn
