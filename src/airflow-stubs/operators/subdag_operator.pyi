# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.standard.subdag import SubDagOperator as SubDagOperator
from tidewheel.sdk.standard.subdag import SkippedStatePropagationOptions as SkippedStatePropagationOptions
