# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.dags.dag import SdkDAG as _DAG
DAG = _DAG
from tidewheel.sdk.dags.decorator import sdk_dag as _dag
dag = _dag
from tidewheel.sdk.tasks.decorators import task as task
from tidewheel.sdk.tasks.group_decorator import task_group as task_group
from tidewheel.sdk.tasks.decorators import setup as setup
from tidewheel.sdk.tasks.decorators import teardown as teardown
from tidewheel.sdk.tasks.decorators import result as result
from tidewheel.sdk.assets.decorator import asset as asset
from tidewheel.sdk.tasks.dependencies import chain as chain
from tidewheel.sdk.tasks.dependencies import chain_linear as chain_linear
from tidewheel.sdk.tasks.dependencies import cross_downstream as cross_downstream
from tidewheel.sdk.assets.definitions import Asset as Asset
from tidewheel.sdk.assets.definitions import AssetAlias as AssetAlias
from tidewheel.sdk.assets.definitions import AssetAll as AssetAll
from tidewheel.sdk.assets.definitions import AssetAny as AssetAny
from tidewheel.sdk.assets.definitions import AssetWatcher as AssetWatcher
from tidewheel.model.states import RunState as _DagRunState
DagRunState = _DagRunState
from tidewheel.model.states import TaskState as _TaskInstanceState
TaskInstanceState = _TaskInstanceState
from tidewheel.model.states import TriggerRule as TriggerRule
from tidewheel.sdk.markers import WeightRule as WeightRule
from tidewheel.sdk.tasks.retry_policies import RetryPolicy as RetryPolicy
from tidewheel.sdk.tasks.retry_policies import RetryRule as RetryRule
from tidewheel.sdk.tasks.retry_policies import RetryAction as RetryAction
from tidewheel.sdk.tasks.retry_policies import RetryDecision as RetryDecision
from tidewheel.sdk.tasks.retry_policies import ExceptionRetryPolicy as ExceptionRetryPolicy
from tidewheel.sdk.tasks.retry_policies import ChainRetryPolicy as ChainRetryPolicy
from tidewheel.sdk.assets.definitions import Metadata as Metadata
from tidewheel.sdk.tasks.operator import BaseOperator as BaseOperator
from tidewheel.sdk.tasks.operator import BaseAsyncOperator as BaseAsyncOperator
from tidewheel.sdk.tasks.skipping import BaseBranchOperator as BaseBranchOperator
from tidewheel.sdk.tasks.skipping import BranchMixIn as BranchMixIn
from tidewheel.sdk.tasks.skipping import SkipMixin as SkipMixin
from tidewheel.sdk.standard.sensor import BaseSensorOperator as BaseSensorOperator
from tidewheel.sdk.standard.sensor import PokeReturnValue as PokeReturnValue
from tidewheel.sdk.runtime.hooks import BaseHook as BaseHook
from tidewheel.sdk.runs.notifiers import BaseNotifier as BaseNotifier
from tidewheel.sdk.tasks.links import BaseOperatorLink as BaseOperatorLink
from tidewheel.sdk.runs.xcom import BaseXCom as BaseXCom
from tidewheel.sdk.runtime.connections import Connection as Connection
from tidewheel.sdk.runtime.variables import Variable as Variable
from tidewheel.sdk.runs.context import Context as Context
from tidewheel.sdk.runs.context import get_current_context as get_current_context
from tidewheel.sdk.loading import get_parsing_context as get_parsing_context
from tidewheel.sdk.tasks.dependencies import EdgeModifier as EdgeModifier
from tidewheel.sdk.tasks.dependencies import Label as Label
from tidewheel.sdk.dags.params import Param as Param
from tidewheel.sdk.dags.params import ParamsDict as ParamsDict
from tidewheel.sdk.tasks.task_group import TaskGroup as TaskGroup
from tidewheel.sdk.runs.task_instance import TaskInstance as TaskInstance
from tidewheel.sdk.tasks.xcom_arg import XComArg as XComArg
from tidewheel.sdk.runtime.object_storage import ObjectStoragePath as ObjectStoragePath
from tidewheel.sdk.templating import literal as literal
from tidewheel.sdk.runtime.configuration import conf as conf
from tidewheel.sdk import macros as macros
from tidewheel.sdk.dags.deadlines import DeadlineAlert as DeadlineAlert
from tidewheel.sdk.dags.deadlines import DeadlineReference as DeadlineReference
from tidewheel.sdk.dags.deadlines import BaseDeadlineReference as BaseDeadlineReference
from tidewheel.sdk.dags.deadlines import AsyncCallback as AsyncCallback
from tidewheel.sdk.dags.deadlines import SyncCallback as SyncCallback
from tidewheel.sdk.runs.task_state import NEVER_EXPIRE as NEVER_EXPIRE
from tidewheel.sdk.runtime.inert import AssetAccessControl as AssetAccessControl
from tidewheel.sdk.tasks.resumable import ResumableJobMixin as ResumableJobMixin
from tidewheel.sdk.assets.timetables import AssetOrTimeSchedule as AssetOrTimeSchedule
from tidewheel.sdk.assets.timetables import AssetTriggeredTimetable as AssetTriggeredTimetable
from tidewheel.schedule.timetables import CronDataIntervalTimetable as CronDataIntervalTimetable
from tidewheel.schedule.timetables import DeltaDataIntervalTimetable as DeltaDataIntervalTimetable
from tidewheel.schedule.timetables import CronTriggerTimetable as CronTriggerTimetable
from tidewheel.schedule.timetables import DeltaTriggerTimetable as DeltaTriggerTimetable
from tidewheel.schedule.timetables import MultipleCronTriggerTimetable as MultipleCronTriggerTimetable
from tidewheel.schedule.timetables import EventsTimetable as EventsTimetable
from tidewheel.sdk.runtime.constants import sdk_version as ___version__
__version__ = ___version__
