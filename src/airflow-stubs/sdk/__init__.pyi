# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.dag import SdkDAG as _DAG
DAG = _DAG
from tidewheel.sdk.dag_decorator import sdk_dag as _dag
dag = _dag
from tidewheel.sdk.decorators import task as task
from tidewheel.sdk.group_decorator import task_group as task_group
from tidewheel.sdk.decorators import setup as setup
from tidewheel.sdk.decorators import teardown as teardown
from tidewheel.sdk.decorators import result as result
from tidewheel.sdk.asset_decorator import asset as asset
from tidewheel.sdk.dependencies import chain as chain
from tidewheel.sdk.dependencies import chain_linear as chain_linear
from tidewheel.sdk.dependencies import cross_downstream as cross_downstream
from tidewheel.sdk.assets import Asset as Asset
from tidewheel.sdk.assets import AssetAlias as AssetAlias
from tidewheel.sdk.assets import AssetAll as AssetAll
from tidewheel.sdk.assets import AssetAny as AssetAny
from tidewheel.sdk.assets import AssetWatcher as AssetWatcher
from tidewheel.model.states import RunState as _DagRunState
DagRunState = _DagRunState
from tidewheel.model.states import TaskState as _TaskInstanceState
TaskInstanceState = _TaskInstanceState
from tidewheel.model.states import TriggerRule as TriggerRule
from tidewheel.sdk.markers import WeightRule as WeightRule
from tidewheel.sdk.retry_policies import RetryPolicy as RetryPolicy
from tidewheel.sdk.retry_policies import RetryRule as RetryRule
from tidewheel.sdk.retry_policies import RetryAction as RetryAction
from tidewheel.sdk.retry_policies import RetryDecision as RetryDecision
from tidewheel.sdk.retry_policies import ExceptionRetryPolicy as ExceptionRetryPolicy
from tidewheel.sdk.retry_policies import ChainRetryPolicy as ChainRetryPolicy
from tidewheel.sdk.assets import Metadata as Metadata
from tidewheel.sdk.operator import BaseOperator as BaseOperator
from tidewheel.sdk.operator import BaseAsyncOperator as BaseAsyncOperator
from tidewheel.sdk.skipping import BaseBranchOperator as BaseBranchOperator
from tidewheel.sdk.skipping import BranchMixIn as BranchMixIn
from tidewheel.sdk.skipping import SkipMixin as SkipMixin
from tidewheel.sdk.standard.sensor import BaseSensorOperator as BaseSensorOperator
from tidewheel.sdk.standard.sensor import PokeReturnValue as PokeReturnValue
from tidewheel.sdk.runtime.hooks import BaseHook as BaseHook
from tidewheel.sdk.notifiers import BaseNotifier as BaseNotifier
from tidewheel.sdk.links import BaseOperatorLink as BaseOperatorLink
from tidewheel.sdk.xcom import BaseXCom as BaseXCom
from tidewheel.sdk.runtime.connections import Connection as Connection
from tidewheel.sdk.runtime.variables import Variable as Variable
from tidewheel.sdk.context import Context as Context
from tidewheel.sdk.context import get_current_context as get_current_context
from tidewheel.sdk.loading import get_parsing_context as get_parsing_context
from tidewheel.sdk.dependencies import EdgeModifier as EdgeModifier
from tidewheel.sdk.dependencies import Label as Label
from tidewheel.sdk.params import Param as Param
from tidewheel.sdk.params import ParamsDict as ParamsDict
from tidewheel.sdk.task_group import TaskGroup as TaskGroup
from tidewheel.sdk.task_instance import TaskInstance as TaskInstance
from tidewheel.sdk.xcom_arg import XComArg as XComArg
from tidewheel.sdk.runtime.object_storage import ObjectStoragePath as ObjectStoragePath
from tidewheel.sdk.templating import literal as literal
from tidewheel.sdk.runtime.configuration import conf as conf
from tidewheel.sdk import macros as macros
from tidewheel.sdk.deadlines import DeadlineAlert as DeadlineAlert
from tidewheel.sdk.deadlines import DeadlineReference as DeadlineReference
from tidewheel.sdk.deadlines import BaseDeadlineReference as BaseDeadlineReference
from tidewheel.sdk.deadlines import AsyncCallback as AsyncCallback
from tidewheel.sdk.deadlines import SyncCallback as SyncCallback
from tidewheel.sdk.task_state import NEVER_EXPIRE as NEVER_EXPIRE
from tidewheel.sdk.runtime.inert import AssetAccessControl as AssetAccessControl
from tidewheel.sdk.asset_timetables import AssetOrTimeSchedule as AssetOrTimeSchedule
from tidewheel.sdk.asset_timetables import AssetTriggeredTimetable as AssetTriggeredTimetable
from tidewheel.schedule.timetables import CronDataIntervalTimetable as CronDataIntervalTimetable
from tidewheel.schedule.timetables import DeltaDataIntervalTimetable as DeltaDataIntervalTimetable
from tidewheel.schedule.timetables import CronTriggerTimetable as CronTriggerTimetable
from tidewheel.schedule.timetables import DeltaTriggerTimetable as DeltaTriggerTimetable
from tidewheel.schedule.timetables import MultipleCronTriggerTimetable as MultipleCronTriggerTimetable
from tidewheel.schedule.timetables import EventsTimetable as EventsTimetable
