"""`airflow.configuration`: Airflow's options, as the user set them or as tidewheel has them."""

import json
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

from tidewheel import settings
from tidewheel.masking import MASK, is_sensitive
from tidewheel.masking.configured import is_secret_option, secrets_of_setting
from tidewheel.sdk import notices
from tidewheel.sdk.exceptions import AirflowConfigException
from tidewheel.sdk.imports import import_string
from tidewheel.sdk.markers import NOTSET
from tidewheel.sdk.runtime import provider_info
from tidewheel.sdk.runtime.masking import mask_secret
from tidewheel.settings.sources import airflow_variable, config_file, config_path, environment

_SETTING_NAMES = {
    option: setting.name
    for setting in fields(settings.Settings)
    for option in setting.metadata.get("airflow", ())
}

# Options that code commonly reads, and that no setting of ours stands for.
_DEFAULTS = {
    "celery.broker_url": "",
    "celery.worker_concurrency": "16",
    "core.dagbag_import_timeout": "30",
    "core.default_task_weight_rule": "downstream",
    "core.enable_xcom_pickling": "False",
    "core.executor": "LocalExecutor",
    "core.fernet_key": "",
    "core.hide_sensitive_var_conn_fields": "True",
    "core.load_examples": "False",
    "core.multi_team": "False",
    "core.remote_base_log_folder": "",
    "core.remote_log_conn_id": "",
    "core.remote_logging": "False",
    "core.security": "",
    "core.sql_alchemy_conn": "",
    "core.unit_test_mode": "False",
    "database.sql_alchemy_conn": "",
    "email.default_email_on_failure": "True",
    "email.default_email_on_retry": "True",
    "email.email_backend": "tidewheel.sdk.runtime.email.send_email_smtp",
    "email.email_conn_id": "smtp_default",
    "email.ssl_context": "default",
    "kerberos.ccache": "/tmp/airflow_krb5_ccache",
    "kubernetes.in_cluster": "True",
    "kubernetes.namespace": "default",
    "kubernetes_executor.namespace": "default",
    "logging.log_format": "[%(asctime)s] %(levelname)s - %(message)s",
    "logging.logging_config_class": "",
    "logging.remote_base_log_folder": "",
    "logging.remote_log_conn_id": "",
    "logging.remote_logging": "False",
    "metrics.statsd_on": "False",
    "operators.default_queue": "default",
    "scheduler.catchup_by_default": "False",
    "scheduler.dag_dir_list_interval": "300",
    "secrets.backend": "",
    "sensors.default_timeout": "604800",
    "smtp.smtp_retry_limit": "5",
    "webserver.dag_default_view": "grid",
    "webserver.dag_orientation": "LR",
    "webserver.default_ui_timezone": "UTC",
    "webserver.expose_config": "False",
    "webserver.rbac": "True",
    "webserver.web_server_port": "8080",
}
_LOG_FOLDERS = (
    "logging.base_log_folder",
    "core.base_log_folder",
    "scheduler.child_process_log_directory",
)
_BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


def _own_value(option: str) -> Any:
    """What tidewheel uses in an option's place."""
    current = settings.current()
    if option in _LOG_FOLDERS:
        return current.logs_folder
    if option in ("api.base_url", "webserver.base_url"):
        return current.public_url
    if option == "core.airflow_home":
        return current.project
    value = getattr(current, _SETTING_NAMES[option]) if option in _SETTING_NAMES else None
    return int(value) if isinstance(value, float) and value.is_integer() else value


class AirflowConfigParser:
    def __init__(self) -> None:
        self._changed: dict[str, str] = {}

    def _find(self, section: str, key: str) -> str | None:
        option = f"{section}.{key}".lower()
        if option in self._changed:
            return self._changed[option]
        own = _own_value(option)
        is_resolved_path = isinstance(own, Path) and option in _SETTING_NAMES
        given = None if is_resolved_path else settings.airflow_option(section, key)
        if given and is_secret_option(section, key):  # its command may answer anew each time
            mask_secret(secrets_of_setting(given))
        if given is not None:
            return given
        return _DEFAULTS.get(option) if own is None else str(own)

    def get(self, section: str, key: str, fallback: Any = NOTSET, **kwargs: Any) -> Any:
        if (value := self._find(section, key)) is not None:
            return value
        if fallback is NOTSET:
            # Only now, since it reads every provider and callers' fallbacks repeat these defaults.
            if (value := provider_info.config_default(section, key)) is not None:
                return value
            raise AirflowConfigException(
                f"The option [{section}] {key} is not set. "
                f"Set {airflow_variable(section, key)}, or add it to {config_path()}."
            )
        return fallback

    get_mandatory_value = get

    def _convert(
        self, section: str, key: str, fallback: Any, convert: Callable[[str], Any], wanted: str
    ) -> Any:
        text = self.get(section, key, fallback)
        if not isinstance(text, str):
            return text
        try:
            return convert(text)
        except (KeyError, ValueError, ImportError) as error:
            problem = f"The option [{section}] {key} is {text!r}; set it to {wanted}."
            raise AirflowConfigException(problem) from error

    def getboolean(self, section: str, key: str, fallback: Any = NOTSET, **kwargs: Any) -> Any:
        def convert(text: str) -> bool:
            return _BOOLEANS[text.partition("#")[0].strip().lower()]

        return self._convert(section, key, fallback, convert, "True or False")

    def getint(self, section: str, key: str, fallback: Any = NOTSET, **kwargs: Any) -> Any:
        return self._convert(section, key, fallback, int, "a whole number")

    def getfloat(self, section: str, key: str, fallback: Any = NOTSET, **kwargs: Any) -> Any:
        return self._convert(section, key, fallback, float, "a number")

    def getjson(self, section: str, key: str, fallback: Any = None, **kwargs: Any) -> Any:
        def convert(text: str) -> Any:
            return json.loads(text) if text else fallback

        return self._convert(section, key, fallback, convert, "JSON")

    def getimport(self, section: str, key: str, fallback: Any = NOTSET, **kwargs: Any) -> Any:
        def convert(text: str) -> Any:
            return import_string(text) if text else None

        return self._convert(section, key, fallback, convert, "a dotted path that can be imported")

    def getlist(
        self, section: str, key: str, delimiter: str = ",", fallback: Any = NOTSET, **kwargs: Any
    ) -> Any:
        def convert(text: str) -> list[str]:
            return [item.strip() for item in text.split(delimiter) if item.strip()]

        return self._convert(section, key, fallback, convert, "a list")

    def has_option(self, section: str, option: str, **kwargs: Any) -> bool:
        return self._find(section, option) is not None

    def has_section(self, section: str) -> bool:
        return section.lower() in self.sections()

    def set(self, section: str, option: str, value: str) -> None:
        """Change what this object answers, in this process."""
        name = f"{section}.{option}".lower()
        self._changed[name] = value
        if name in _SETTING_NAMES:
            variable = airflow_variable(section, option)
            notices.note(f"conf.set() does not change what tidewheel does. Set {variable}.")
        elif name == "core.enable_xcom_pickling" and str(value).lower() == "true":
            notices.note("enable_xcom_pickling is not supported: XComs are stored as JSON.")

    def add_section(self, section: str) -> None:
        """Sections need no creating: one exists once it has an option."""

    def as_dict(self, display_sensitive: bool = False, **kwargs: Any) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = {}
        for section, key in self._options():
            if (value := self._find(section, key)) is not None:
                is_secret = is_secret_option(section, key) or is_sensitive(key)
                shown = MASK if is_secret and not display_sensitive else value
                found.setdefault(section, {})[key] = shown
        return found

    def sections(self) -> list[str]:
        return list(self.as_dict())

    def getsection(self, section: str) -> dict[str, str] | None:
        return self.as_dict(display_sensitive=True).get(section.lower())

    def __getitem__(self, section: str) -> dict[str, str]:
        return self.as_dict(display_sensitive=True)[section.lower()]

    def items(self, section: str, **kwargs: Any) -> list[tuple[str, str]]:
        return list(self[section].items())

    def options(self, section: str) -> list[str]:
        return list(self[section])

    def __contains__(self, section: str) -> bool:
        return self.has_section(section)

    def load_test_config(self) -> None:
        self.set("core", "unit_test_mode", "True")

    def _options(self) -> list[tuple[str, str]]:
        options = {*_SETTING_NAMES, *_DEFAULTS, *_LOG_FOLDERS, *self._changed}
        options.update(f"{name}.{key}" for name, keys in config_file().items() for key in keys)
        options.update(
            name.removeprefix("AIRFLOW__").replace("__", ".", 1).lower()
            for name in environment()
            if name.startswith("AIRFLOW__")
        )
        return sorted(option.rpartition(".")[::2] for option in options)


conf = AirflowConfigParser()


def get_airflow_home() -> str:
    return str(settings.current().project)


def __getattr__(name: str) -> Any:
    if not name.startswith("_") and hasattr(conf, name):  # Airflow 1.10 had them as functions
        return getattr(conf, name)
    if name == "AIRFLOW_HOME":
        return get_airflow_home()
    if name == "AIRFLOW_CONFIG":
        return str(config_path())
    raise AttributeError(f"module 'airflow.configuration' has no attribute {name!r}")
