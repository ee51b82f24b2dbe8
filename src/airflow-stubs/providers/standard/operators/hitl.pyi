# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.standard.approval import HITLOperator as HITLOperator
from tidewheel.sdk.standard.approval import ApprovalOperator as ApprovalOperator
from tidewheel.sdk.standard.approval import HITLBranchOperator as HITLBranchOperator
from tidewheel.sdk.standard.approval import HITLEntryOperator as HITLEntryOperator
from tidewheel.sdk.standard.approval import request_input as request_input
