# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.expansion import DictOfListsExpandInput as DictOfListsExpandInput
from tidewheel.sdk.expansion import ListOfDictsExpandInput as ListOfDictsExpandInput
