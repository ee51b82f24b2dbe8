"""Every `airflow.*` module of Airflow 1.10, 2 and 3 that we serve, and the names in it.

A key lists the spellings of one module, without the leading `airflow.`. A value lists its names,
which `homes.py` locates; `DAG=SdkDAG` offers our `SdkDAG` under the name `DAG`.
"""

# These are one of our modules under another name, so patching either patches both.
MIRRORS = {
    "exceptions sdk.exceptions providers.standard.exceptions": "sdk.exceptions",
    "configuration sdk.configuration": "sdk.runtime.configuration",
    "settings": "sdk.runtime.legacy_settings",
    "macros sdk.execution_time.macros": "sdk.macros",
    "utils.timezone sdk.timezone": "sdk.runtime.timezone",
    "utils.dates": "sdk.runtime.dates",
    "utils.email": "sdk.runtime.email",
    "utils.yaml sdk.yaml": "sdk.runtime.safe_yaml",
}

# Airflow's modules import these for their own use, and DAG files take them from wherever an editor
# found them first. Any module without submodules offers them.
INCIDENTAL = """AirflowException AirflowSkipException AirflowFailException BaseHook BaseOperator
    BaseSensorOperator Connection Context DAG DagBag DagModel DagRun DagRunState DagRunType Dataset
    LoggingMixin NOTSET Param State TaskGroup TaskInstance TaskInstanceState TriggerRule Variable
    XCOM_RETURN_KEY XCom XComArg apply_defaults conf create_session datetime provide_session
    settings timedelta timezone log logging os json pendulum Any Callable Dict Iterable List
    Optional Sequence Union cached_property"""

_CHAINS = "chain chain_linear cross_downstream"
_ASSETS = "Asset AssetAlias AssetAll AssetAny AssetWatcher"
_STATES = "DagRunState TaskInstanceState TriggerRule WeightRule"
_RETRY_POLICIES = """RetryPolicy RetryRule RetryAction RetryDecision ExceptionRetryPolicy
    ChainRetryPolicy"""
_SDK = f"""DAG=SdkDAG dag=sdk_dag task task_group setup teardown result asset {_CHAINS} {_ASSETS}
    {_STATES} {_RETRY_POLICIES} Metadata BaseOperator BaseAsyncOperator BaseBranchOperator
    BranchMixIn SkipMixin BaseSensorOperator PokeReturnValue BaseHook BaseNotifier BaseOperatorLink
    BaseXCom Connection Variable Context get_current_context get_parsing_context EdgeModifier Label
    Param ParamsDict TaskGroup TaskInstance XComArg ObjectStoragePath literal conf macros
    DeadlineAlert DeadlineReference BaseDeadlineReference AsyncCallback SyncCallback NEVER_EXPIRE
    AssetAccessControl
    AssetOrTimeSchedule AssetTriggeredTimetable CronDataIntervalTimetable DeltaDataIntervalTimetable
    CronTriggerTimetable DeltaTriggerTimetable MultipleCronTriggerTimetable EventsTimetable"""

CORE = {
    ".": "DAG Asset Dataset XComArg AirflowException LoggingMixin conf __version__",
    "version": "version",
    "models": """DAG BaseOperator BaseOperatorLink MappedOperator Operator Param SkipMixin DagBag
        Connection Variable XCom BaseXCom DagRun TaskInstance Pool ID_LEN Base DagModel DagTag
        DagPickle DagWarning Log ImportError=ParseImportError RenderedTaskInstanceFields SlaMiss
        TaskFail TaskReschedule Trigger Job clear_task_instances""",
    "sdk": _SDK,
    # DAGs
    "models.dag": """DAG dag DagContext DagModel DagTag DagStateChangeCallback ScheduleArg
        ScheduleInterval get_last_dagrun""",
    "sdk.definitions.dag": "DAG=SdkDAG dag=sdk_dag DagStateChangeCallback ScheduleArg",
    "models.dagbag dag_processing.dagbag": "DagBag",
    "utils.dag_cycle_tester": "check_cycle test_cycle=check_cycle",
    "utils.dag_parsing_context": "get_parsing_context",
    "models.param models.dagparam sdk.definitions.param": """Param ParamsDict DagParam
        process_params""",
    "utils.task_group sdk.definitions.taskgroup": "TaskGroup MappedTaskGroup TaskGroupContext",
    "sdk.definitions._internal.contextmanager": "DagContext TaskGroupContext",
    "utils.edgemodifier sdk.definitions.edges": "EdgeModifier Label",
    "utils.setup_teardown sdk.definitions._internal.setup_teardown": "SetupTeardownContext",
    "models.deadline sdk.definitions.deadline": """DeadlineAlert DeadlineReference AsyncCallback
        SyncCallback BaseDeadlineReference""",
    "sdk.definitions.callback": "AsyncCallback SyncCallback",
    # Operators
    "models.baseoperator sdk.bases.operator": f"""BaseOperator BaseAsyncOperator BaseOperatorMeta
        BaseOperatorLink OperatorPartial TaskStateChangeCallback ScheduleInterval {_CHAINS}
        DEFAULT_QUEUE""",
    "models.abstractoperator sdk.definitions._internal.abstractoperator": """AbstractOperator
        TaskStateChangeCallback DEFAULT_OWNER DEFAULT_QUEUE DEFAULT_RETRIES DEFAULT_RETRY_DELAY""",
    "models.operator": "Operator",
    "models.mappedoperator sdk.definitions.mappedoperator": "MappedOperator OperatorPartial",
    "models.baseoperatorlink sdk.bases.operatorlink": "BaseOperatorLink",
    "models.taskmixin sdk.definitions._internal.mixins sdk.definitions._internal.node": """DAGNode
        DependencyMixin TaskMixin""",
    "models.skipmixin sdk.bases.skipmixin providers.standard.utils.skipmixin": "SkipMixin",
    "models.xcom_arg sdk.definitions.xcom_arg": """XComArg PlainXComArg MapXComArg ZipXComArg
        ConcatXComArg""",
    "sensors.base sensors.base_sensor_operator sdk.bases.sensor": """BaseSensorOperator
        PokeReturnValue poke_mode_only""",
    "triggers.base": """BaseTrigger BaseEventTrigger TriggerEvent StartTriggerArgs TaskSuccessEvent
        TaskFailedEvent TaskSkippedEvent""",
    "notifications.basenotifier sdk.bases.notifier": "BaseNotifier",
    "models.expandinput": "DictOfListsExpandInput ListOfDictsExpandInput",
    "sdk.definitions.retry_policy": _RETRY_POLICIES,
    # TaskFlow
    "decorators": """dag python_task bash_task branch_task sensor_task short_circuit_task
        virtualenv_task external_python_task""",
    "sdk.definitions.decorators": "dag=sdk_dag result",
    "decorators sdk.definitions.decorators": """task task_group setup teardown TaskDecorator
        TaskDecoratorCollection""",
    "decorators.base sdk.bases.decorator": """DecoratedOperator Task TaskDecorator
        task_decorator_factory get_unique_task_id is_async_callable determine_kwargs
        KeywordParameters DecoratedMappedOperator""",
    "decorators.task_group sdk.definitions.decorators.task_group": "task_group",
    "decorators.setup_teardown sdk.definitions.decorators.setup_teardown": """setup_task=setup
        teardown_task=teardown context_wrapper""",
    "utils.decorators sdk.definitions._internal.decorators": "apply_defaults remove_task_decorator",
    # Schedules and assets
    "timetables.base sdk.bases.timetable": """Timetable BaseTimetable=Timetable DataInterval
        DagRunInfo TimeRestriction""",
    "timetables.interval sdk.definitions.timetables.interval": """CronDataIntervalTimetable
        DeltaDataIntervalTimetable DataInterval DagRunInfo TimeRestriction Timetable""",
    "timetables.trigger sdk.definitions.timetables.trigger": """CronTriggerTimetable
        DeltaTriggerTimetable MultipleCronTriggerTimetable""",
    "timetables.simple sdk.definitions.timetables.simple": """NullTimetable OnceTimetable
        ContinuousTimetable AssetTriggeredTimetable DatasetTriggeredTimetable""",
    "timetables._cron": "CronMixin",
    "timetables._delta": "DeltaMixin",
    "timetables.events sdk.definitions.timetables.events": "EventsTimetable",
    "timetables.assets timetables.datasets sdk.definitions.timetables.assets": """
        AssetOrTimeSchedule DatasetOrTimeSchedule AssetTriggeredTimetable""",
    "datasets": "Dataset DatasetAlias DatasetAll DatasetAny BaseDataset=BaseAsset",
    "sdk.definitions.asset": f"""{_ASSETS} Dataset Model BaseAsset AssetRef AssetNameRef
        AssetUriRef""",
    "datasets.metadata sdk.definitions.asset.metadata": "Metadata",
    "sdk.definitions.asset.decorators": "asset AssetDefinition MultiAssetDefinition",
    # Inside a task
    "utils.context sdk.definitions.context": """Context context_merge get_current_context
        get_parsing_context OutletEventAccessor OutletEventAccessors""",
    "utils.operator_helpers sdk.execution_time.context": """context_to_airflow_vars
        AIRFLOW_VAR_NAME_FORMAT_MAPPING""",
    "utils.operator_helpers": "KeywordParameters determine_kwargs make_kwargs_callable",
    "sdk.execution_time.context": """OutletEventAccessor OutletEventAccessors InletEventsAccessors
        TriggeringAssetEventsAccessor=TriggeringEvents set_current_context NEVER_EXPIRE""",
    "sdk.execution_time.comms": """AssetEventResult=AssetEvent
        AssetEventDagRunReferenceResult=AssetEvent""",
    "models.taskinstance": """TaskInstance TaskInstanceKey SimpleTaskInstance=TaskInstance
        clear_task_instances set_current_context""",
    "models.taskinstancekey": "TaskInstanceKey",
    "sdk.execution_time.task_runner": "RuntimeTaskInstance=TaskInstance",
    "sdk.types": """TaskInstance TaskInstanceKey RuntimeTaskInstanceProtocol=TaskInstance
        DagRunProtocol=DagRun Operator OutletEventAccessorsProtocol=OutletEventAccessors""",
    "models.dagrun": "DagRun DagRunType",
    "models.xcom utils.xcom sdk.bases.xcom sdk.execution_time.xcom": """XCom BaseXCom
        XCOM_RETURN_KEY MAX_XCOM_SIZE LazyXComAccess=LazyXComSequence
        LazyXComSelectSequence=LazyXComSequence""",
    "sdk.execution_time.lazy_sequence": "LazyXComSequence",
    "serialization.serde sdk.serde": "serialize deserialize",
    "utils.json": "XComEncoder XComDecoder WebEncoder AirflowJsonEncoder=WebEncoder",
    "utils.template sdk.definitions.template": "literal",
    "template.templater templates sdk.definitions._internal.templater": """Templater LiteralValue
        SandboxedEnvironment NativeEnvironment""",
    # States and constants
    "utils.state": "State DagRunState TaskInstanceState JobState",
    "sdk.api.datamodels._generated": f"{_STATES} DagRunType",
    "utils.trigger_rule task.trigger_rule": "TriggerRule",
    "utils.weight_rule task.weight_rule": "WeightRule",
    "utils.types": "DagRunType DagRunTriggeredByType NOTSET ArgNotSet",
    "sdk.definitions._internal.types serialization.definitions.notset": """NOTSET ArgNotSet
        is_arg_set SET_DURING_EXECUTION""",
    # Variables, Connections and secrets
    "models.variable sdk.definitions.variable": "Variable",
    "models.connection sdk.definitions.connection": "Connection",
    "hooks.base hooks.base_hook sdk.bases.hook": "BaseHook",
    "secrets secrets.base_secrets sdk.bases.secrets_backend": "BaseSecretsBackend",
    "secrets.environment_variables": "EnvironmentVariablesBackend CONN_ENV_PREFIX VAR_ENV_PREFIX",
    "secrets.local_filesystem": "LocalFilesystemBackend",
    "secrets.metastore": "MetastoreBackend",
    "utils.log.secrets_masker sdk.execution_time.secrets_masker sdk._shared.secrets_masker "
    "sdk.log": "mask_secret redact should_hide_value_for_key",
    # Extension points
    "plugins_manager sdk.plugins_manager": "AirflowPlugin",
    "policies listeners sdk._shared.listeners": "hookimpl",
    "providers_manager": "ProvidersManager HookInfo ProviderInfo DialectInfo",
    "sdk.providers_manager_runtime": "ProvidersManagerTaskRuntime=ProvidersManager",
    "task.priority_strategy": "PriorityWeightStrategy",
}

UTILITIES = {
    "utils.log.logging_mixin sdk.definitions._internal.logging_mixin": "LoggingMixin",
    "utils.helpers": f"""{_CHAINS} validate_key validate_group_key is_container as_tuple chunks
        reduce_in_chunks as_flattened_list convert_camel_to_snake merge_dicts partition
        exactly_one at_most_one prune_dict parse_template_string""",
    "utils": "apply_defaults",
    "utils.strings": "to_boolean get_random_string",
    "utils.module_loading sdk.module_loading sdk._shared.module_loading _shared.module_loading": """
        import_string qualname iter_namespace is_valid_dotpath""",
    "utils.deprecation_tools": "add_deprecated_classes",
    "utils.hashlib_wrapper": "md5",
    "utils.platform": "getuser",
    "utils.net": "get_hostname getfqdn",
    "utils.process_utils": "patch_environ execute_in_subprocess",
    "utils.timeout sdk.execution_time.timeout": "timeout",
    "utils.file": "TemporaryDirectory mkdirs",
    "typing_compat": "Literal ParamSpec Protocol Self TypedDict TypeGuard runtime_checkable",
    "compat.functools": "cache cached_property",
    "stats sdk.observability.stats observability.stats": "Stats",
    "lineage.hook sdk.lineage": "get_hook_lineage_collector",
    "io.path sdk.io sdk.io.path": "ObjectStoragePath",
    "lineage": "AUTO",
    "lineage.entities": "File Table Column User Tag",
    "utils.operator_resources sdk.definitions.operator_resources": "Resources",
    "executors.executor_constants": "LOCAL_EXECUTOR CELERY_EXECUTOR KUBERNETES_EXECUTOR",
    "executors executors.sequential_executor executors.local_executor executors.celery_executor": (
        "SequentialExecutor=Executor LocalExecutor=Executor CeleryExecutor=Executor"
    ),
    "executors.debug_executor executors.base_executor": (
        "DebugExecutor=Executor BaseExecutor=Executor"
    ),
    "www.utils security.utils": "",
    "api.client api.client.local_client": "Client get_current_api_client=Client",
    "api.common.trigger_dag api.common.experimental.trigger_dag": "trigger_dag",
    "api.common.experimental.get_task_instance": "get_task_instance",
    "api.common.mark_tasks api.common.experimental.mark_tasks": """set_dag_run_state_to_success
        set_dag_run_state_to_failed set_dag_run_state_to_queued""",
}

# There is no Airflow database. These import, so that files load, and a query says what to use.
DATABASE = {
    "utils.session utils.db": "create_session provide_session NEW_SESSION",
    "utils.db": "merge_conn",
    "models.base": "Base ID_LEN",
    "models.pool": "Pool",
    "models.log": "Log",
    "models.dagpickle": "DagPickle",
    "models.errors": "ImportError=ParseImportError ParseImportError",
    "models.dagcode": "DagCode",
    "models.dagwarning": "DagWarning",
    "models.renderedtifields": "RenderedTaskInstanceFields",
    "models.serialized_dag": "SerializedDagModel",
    "models.slamiss": "SlaMiss",
    "models.taskfail": "TaskFail",
    "models.taskreschedule": "TaskReschedule",
    "models.trigger": "Trigger",
    "models.dataset": "DatasetModel DatasetEvent",
    "models.asset": "AssetModel AssetEvent=DatasetEvent",
    "jobs jobs.base_job jobs.job": "Job BaseJob=Job",
}

_VIRTUALENV = """PythonVirtualenvOperator BranchPythonVirtualenvOperator ExternalPythonOperator
    BranchExternalPythonOperator"""

STANDARD = {
    "providers.standard": "__version__=standard_version",
    "providers.standard.version_compat": " ".join(f"AIRFLOW_V_3_{n}_PLUS=YES" for n in range(5)),
    "operators.bash operators.bash_operator providers.standard.operators.bash": "BashOperator",
    "operators.python operators.python_operator providers.standard.operators.python": f"""
        PythonOperator BranchPythonOperator ShortCircuitOperator {_VIRTUALENV} get_current_context
        BaseBranchOperator BranchMixIn SkipMixin task is_venv_installed _SERIALIZERS=SERIALIZERS""",
    "operators.empty operators.dummy operators.dummy_operator providers.standard.operators.empty": (
        "EmptyOperator DummyOperator"
    ),
    "operators.branch operators.branch_operator providers.standard.operators.branch "
    "sdk.bases.branch": "BaseBranchOperator BranchMixIn",
    "operators.datetime providers.standard.operators.datetime": "BranchDateTimeOperator",
    "operators.weekday providers.standard.operators.weekday": "BranchDayOfWeekOperator",
    "operators.latest_only operators.latest_only_operator "
    "providers.standard.operators.latest_only": "LatestOnlyOperator",
    "operators.trigger_dagrun operators.dagrun_operator "
    "providers.standard.operators.trigger_dagrun": """TriggerDagRunOperator TriggerDagRunLink
        DagRunOrder DagIsPaused XCOM_RUN_ID XCOM_LOGICAL_DATE_ISO""",
    "operators.subdag operators.subdag_operator": "SubDagOperator SkippedStatePropagationOptions",
    "operators.email operators.email_operator": "EmailOperator",
    "operators.smooth providers.standard.operators.smooth": "SmoothOperator",
    "providers.standard.operators.hitl": """HITLOperator ApprovalOperator HITLBranchOperator
        HITLEntryOperator request_input""",
    # Sensors
    "providers.standard.sensors.asset": """AssetEventSensor RunStart RunAfter LogicalDate
        DataIntervalStart DataIntervalEnd""",
    "sensors.bash contrib.sensors.bash_sensor providers.standard.sensors.bash": "BashSensor",
    "sensors.python contrib.sensors.python_sensor providers.standard.sensors.python": (
        "PythonSensor"
    ),
    "sensors.filesystem contrib.sensors.file_sensor providers.standard.sensors.filesystem": (
        "FileSensor"
    ),
    "sensors.date_time sensors.date_time_sensor providers.standard.sensors.date_time": (
        "DateTimeSensor DateTimeSensorAsync"
    ),
    "sensors.time_sensor providers.standard.sensors.time": "TimeSensor TimeSensorAsync",
    "sensors.time_delta sensors.time_delta_sensor providers.standard.sensors.time_delta": (
        "TimeDeltaSensor TimeDeltaSensorAsync WaitSensor"
    ),
    "sensors.weekday contrib.sensors.weekday_sensor providers.standard.sensors.weekday": (
        "DayOfWeekSensor"
    ),
    "sensors.external_task sensors.external_task_sensor providers.standard.sensors.external_task": (
        """ExternalTaskSensor ExternalTaskMarker ExternalDagLink
        ExternalTaskSensorLink=ExternalDagLink"""
    ),
    # Airflow 1.10 also offered the common classes from their packages.
    "operators": """BaseOperator BashOperator PythonOperator BranchPythonOperator DummyOperator
        ShortCircuitOperator EmailOperator SubDagOperator TriggerDagRunOperator
        LatestOnlyOperator""",
    "sensors operators.sensors": """BaseSensorOperator ExternalTaskSensor TimeSensor
        TimeDeltaSensor""",
    "hooks": "BaseHook",
    # Triggers
    "triggers.temporal providers.standard.triggers.temporal": "DateTimeTrigger TimeDeltaTrigger",
    "triggers.file providers.standard.triggers.file": """FileTrigger FileDeleteTrigger
        DirectoryFileDeleteTrigger""",
    "triggers.external_task providers.standard.triggers.external_task": (
        "WorkflowTrigger DagStateTrigger"
    ),
    "triggers.testing": "SuccessTrigger FailureTrigger",
    # Hooks and utilities
    "hooks.filesystem contrib.hooks.fs_hook providers.standard.hooks.filesystem": "FSHook",
    "hooks.subprocess providers.standard.hooks.subprocess": """SubprocessHook SubprocessResult
        working_directory""",
    "hooks.package_index providers.standard.hooks.package_index": "PackageIndexHook",
    "utils.weekday contrib.utils.weekday providers.standard.utils.weekday": "WeekDay",
    "utils.python_virtualenv providers.standard.utils.python_virtualenv": """prepare_virtualenv
        write_python_script""",
    # Decorators
    "decorators.python providers.standard.decorators.python": """python_task
        _PythonDecoratedOperator=PythonDecoratedOperator""",
    "decorators.bash providers.standard.decorators.bash": "bash_task",
    "decorators.sensor providers.standard.decorators.sensor": "sensor_task",
    "decorators.branch_python providers.standard.decorators.branch_python": "branch_task",
    "decorators.short_circuit providers.standard.decorators.short_circuit": "short_circuit_task",
    "decorators.python_virtualenv providers.standard.decorators.python_virtualenv": (
        "virtualenv_task"
    ),
    "decorators.external_python providers.standard.decorators.external_python": (
        "external_python_task"
    ),
    "decorators.branch_virtualenv providers.standard.decorators.branch_virtualenv": (
        "branch_virtualenv_task"
    ),
    "decorators.branch_external_python providers.standard.decorators.branch_external_python": (
        "branch_external_python_task"
    ),
}

# Airflow's own machinery, which DAG files import more often than they use. Using one is an error.
INTERNALS = {
    "api_fastapi.auth.managers.models.resource_details": "AssetDetails AssetAliasDetails",
    "lineage.hook sdk.lineage": """HookLineage HookLineageReader HookLineageCollector
        NoOpCollector AssetLineageInfo""",
    "listeners.listener": "get_listener_manager",
    "security.kerberos": "renew_from_kt get_kerberos_principal",
    "models.asset": "expand_alias_to_assets",
    "utils.log.file_task_handler": "FileTaskHandler",
    "api.common.delete_dag api.common.experimental.delete_dag": "delete_dag",
    "api.common.experimental.mark_tasks api.common.mark_tasks": """set_state
        set_dag_run_state_to_running""",
    "callbacks.callback_requests": "TaskCallbackRequest DagCallbackRequest",
    "datasets.manager": "dataset_manager DatasetManager",
    "models.crypto": "get_fernet",
    "models.taskmap": "TaskMap",
    "security.permissions": "ACTION_CAN_READ ACTION_CAN_EDIT ACTION_CAN_CREATE ACTION_CAN_DELETE",
    "serialization.serialized_objects": "SerializedDAG SerializedBaseOperator",
    "ti_deps.deps.base_ti_dep": "BaseTIDep",
    "utils.cli": "get_dag get_dags",
    "utils.db": "initdb resetdb upgradedb create_default_connections",
    "utils.dot_renderer": "render_dag",
    "utils.file": "list_py_file_paths open_maybe_zipped correct_maybe_zipped",
    "utils.log.logging_mixin": "StreamLogWriter RedirectStdHandler ExternalLoggingMixin",
    "utils.sqlalchemy": "UtcDateTime",
    "api.common.experimental.get_dag_run_state": "get_dag_run_state",
    "api.common.experimental.get_dag_runs": "get_dag_runs",
    "api.common.experimental.pool": "get_pool get_pools create_pool delete_pool",
    "config_templates.airflow_local_settings": "DEFAULT_LOGGING_CONFIG",
    "executors executors.executor_loader": "ExecutorLoader get_default_executor GetDefaultExecutor",
    "jobs jobs.scheduler_job jobs.scheduler_job_runner": "SchedulerJob SchedulerJobRunner",
    "jobs jobs.backfill_job jobs.backfill_job_runner": "BackfillJob BackfillJobRunner",
    "jobs jobs.local_task_job jobs.local_task_job_runner": "LocalTaskJob LocalTaskJobRunner",
    "lineage.backend": "LineageBackend",
    "models.taskinstancehistory": "TaskInstanceHistory",
    "models.dag_version": "DagVersion",
    "models.backfill": "Backfill",
    "ti_deps.dep_context": "DepContext",
    "ti_deps.deps.trigger_rule_dep": "TriggerRuleDep",
    "utils.db_cleanup": "run_cleanup",
    "utils.log.log_reader": "TaskLogReader",
    "utils.code_utils": "get_python_source",
    "utils.compression": "uncompress_file",
    "utils.helpers": "render_template_to_string render_log_filename",
    "www.app": "csrf cached_app create_app",
    "www.auth": "has_access has_access_view has_access_dag",
    "www.decorators": "action_logging",
    "www.security": "AirflowSecurityManager",
    "www.views": "AirflowBaseView AirflowModelView",
}

# Every Airflow comes with the common.compat provider, so DAG files use it without a thought. This
# module of it is served unless the real package is installed.
FALLBACKS = {
    "providers.common.compat.sdk": f"""{_SDK} timezone AirflowException AirflowFailException
        AirflowSkipException AirflowNotFoundException AirflowSensorTimeout AirflowTaskTimeout
        AirflowOptionalProviderFeatureException TaskDeferred XCom XCOM_RETURN_KEY AirflowPlugin""",
}

# Like `INCIDENTAL`, but for names that only some modules import.
REEXPORTED = {
    "operators.python operators.python_operator sensors.python providers.standard.sensors.python "
    "providers.standard.operators.python": "context_merge determine_kwargs KeywordParameters",
    "sensors.python providers.standard.sensors.python": "PokeReturnValue",
    "operators.bash operators.bash_operator providers.standard.operators.bash": """SubprocessHook
        SubprocessResult context_to_airflow_vars""",
    "operators.trigger_dagrun operators.dagrun_operator sensors.external_task "
    "providers.standard.operators.trigger_dagrun": "BaseOperatorLink",
    "operators.trigger_dagrun providers.standard.operators.trigger_dagrun": "trigger_dag",
    "sensors.external_task providers.standard.sensors.external_task": "EmptyOperator",
    "sensors.filesystem providers.standard.sensors.filesystem": "FSHook",
    "sensors.base operators.branch": "SkipMixin",
    "sensors.base": "AirflowSensorTimeout AirflowTaskTimeout TaskReschedule",
    "operators.email operators.email_operator": "send_email",
    "timetables.trigger timetables.events timetables.simple": "DagRunInfo DataInterval Timetable",
    "models.dag": "DagParam DagRunInfo DataInterval Timetable CronTriggerTimetable",
    "models.baseoperator": "DEFAULT_OWNER DEFAULT_RETRIES DEFAULT_RETRY_DELAY WeightRule",
    "models.connection models.variable": "mask_secret",
    "utils.context": "KNOWN_CONTEXT_KEYS InletEventsAccessors",
}

MODULES = CORE | UTILITIES | DATABASE | STANDARD | FALLBACKS

# Features that tidewheel lacks. Importing one of their names from `airflow.sdk` says so.
UNSUPPORTED = {
    "asset partitions": """AllowedKeyMapper ChainMapper FanOutMapper FixedKeyMapper IdentityMapper
        PartitionMapper ProductMapper RollupMapper StartOfHourMapper StartOfDayMapper
        StartOfWeekMapper StartOfMonthMapper StartOfQuarterMapper StartOfYearMapper Window
        HourWindow DayWindow WeekWindow MonthWindow QuarterWindow YearWindow SegmentWindow
        MinimumCount WaitForAll CronPartitionTimetable PartitionedAssetTimetable
        PartitionedAtRuntime""",
    "schedules that need both an asset and a time": "AssetAndTimeSchedule",
    "task loops": "LoopDecision",
}
