"""Facts about the names of Airflow's options."""

import os
from functools import cache

Name = tuple[str, str]  # a section and a key

# Each is `present section < former section`, then its keys, as `key` or `key<former key`.
_MOVED = """
api<webserver base_url host<web_server_host port<web_server_port workers secret_key page_size
    worker_timeout<web_server_worker_timeout ssl_cert<web_server_ssl_cert access_logfile
    ssl_key<web_server_ssl_key expose_config enable_swagger_ui grid_view_sorting_order
    log_fetch_timeout_sec hide_paused_dags_by_default default_wrap auto_refresh_interval
    require_confirmation_dag_change instance_name;
api<api auth_backends<auth_backend access_control_allow_origins<access_control_allow_origin;
celery<core worker_precheck;
core<admin hide_sensitive_var_conn_fields<hide_sensitive_variable_fields
    sensitive_var_conn_names<sensitive_variable_fields;
core<core default_pool_task_slot_count<non_pooled_task_slot_count
    max_active_tasks_per_dag<dag_concurrency
    num_dag_runs_to_retain_rendered_fields<max_num_rendered_ti_fields_per_task;
core<workers execution_api_server_url;
dag_processor<core dag_file_processor_timeout;
dag_processor<scheduler refresh_interval<dag_dir_list_interval parsing_pre_import_modules;
database<core sql_alchemy_conn sql_engine_encoding sql_engine_collation_for_ids max_db_retries
    sql_alchemy_pool_enabled sql_alchemy_pool_size sql_alchemy_max_overflow sql_alchemy_schema
    sql_alchemy_pool_recycle sql_alchemy_pool_pre_ping sql_alchemy_connect_args
    load_default_connections;
logging<celery worker_log_server_port;
logging<core base_log_folder remote_logging remote_log_conn_id remote_base_log_folder
    encrypt_s3_logs logging_level fab_logging_level logging_config_class colored_console_log
    colored_log_format colored_formatter_class log_format simple_log_format task_log_reader
    task_log_prefix_template log_filename_template log_processor_filename_template
    dag_processor_manager_log_location interleave_timestamp_parser;
metrics<scheduler statsd_on statsd_host statsd_port statsd_prefix stat_name_handler
    statsd_datadog_enabled statsd_datadog_tags statsd_custom_client_path;
operators<celery default_queue;
scheduler<scheduler parsing_processes<max_threads scheduler_idle_sleep_time<processor_poll_interval
    parsing_cleanup_interval<deactivate_stale_dags_interval;
triggerer<triggerer capacity<default_capacity
"""
_KUBERNETES = ("kubernetes_executor", "kubernetes")


@cache
def _renamed() -> dict[Name, tuple[Name, Name]]:
    found = {}
    for sections, *keys in map(str.split, _MOVED.split(";")):
        section, former_section = sections.split("<")
        for key, _, former_key in (each.partition("<") for each in keys):
            present, former = (section, key), (former_section, former_key or key)
            found[present] = found[former] = (present, former)
    return found


def spellings(section: str, key: str) -> tuple[Name, ...]:
    """An option's present name, and its former one if it has one."""
    if section in _KUBERNETES:
        return tuple((each, key) for each in _KUBERNETES)
    return _renamed().get((section, key), ((section, key),))


def present_name(section: str, key: str) -> str:
    return ".".join(spellings(section, key)[0])


@cache
def airflow_defaults() -> dict[str, tuple[str | None, str | None]]:
    """Airflow's options by SECTION.KEY, each with its default in Airflow 2 and in Airflow 3."""
    import json

    with open(os.path.join(os.path.dirname(__file__), "airflow_defaults.json"), "rb") as file:
        listed = json.load(file)
    return {name: tuple(one) if type(one) is list else (one, one) for name, one in listed.items()}
