"""Finding the settings that were given, but that tidewheel cannot honour."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from difflib import get_close_matches

from tidewheel.settings import Settings
from tidewheel.settings.sources import config_file, config_path

# Airflow's own sections. Any other belongs to a provider or to the user, whose code can read it.
_ENGINE_SECTIONS = {
    *("api", "api_auth", "celery", "cli", "core", "dag_processor", "database", "email"),
    *("execution_api", "fab", "kerberos", "kubernetes_executor", "lineage", "logging", "metrics"),
    *("operators", "scheduler", "secrets", "sensors", "sentry", "smtp", "traces", "triggerer"),
    *("webserver", "workers"),
}
# DAG code reads these through `airflow.configuration`, so no setting stands for them.
_READ_BY_TASKS = {
    "email.email_backend",
    "email.email_conn_id",
    "email.ssl_context",
    "logging.secret_mask_adapter",
    "operators.allow_illegal_arguments",
    "sensors.default_timeout",
}
_OFF, _ON = "false|f|0", "true|t|1"
_OWN_LOGIN = "people log in with tidewheel's own accounts, and there is no single sign-on"
_OWN_STORE = (
    "Airflow's database is never used; bring its history with `tidewheel import-airflow`, "
    "and choose PostgreSQL with TIDEWHEEL_DATABASE_URL"
)
_LOCAL_LOGS = "task logs stay in the state folder"
_NO_TLS = "pages are served over plain HTTP; put a proxy in front for TLS"
# What it means to go without an option: the values that ask for nothing, and the consequence.
_CONSEQUENCES = {
    "core.executor": (
        r"([\w.]+\.)?(Local|Sequential|Celery)Executor",
        "tasks run as local processes, or with CeleryExecutor",
    ),
    "core.default_impersonation": ("", "tasks run as the user that runs tidewheel"),
    "core.enable_xcom_pickling": (_OFF, "XComs are never pickled"),
    "core.load_examples": (_OFF, "Airflow's example DAGs are not loaded"),
    "core.default_task_weight_rule": ("downstream", "give weight_rule in default_args"),
    "core.max_consecutive_failed_dag_runs_per_dag": (
        "0",
        "give each DAG max_consecutive_failed_dag_runs",
    ),
    "email.default_email_on_failure": (_ON, "give email_on_failure in default_args"),
    "email.default_email_on_retry": (_ON, "give email_on_retry in default_args"),
    "core.auth_manager": (r".*\.(Simple|Fab)AuthManager", _OWN_LOGIN),
    "core.simple_auth_manager_all_admins": (_OFF, "login is always on"),
    "core.sql_alchemy_conn": ("sqlite:.*", _OWN_STORE),
    "database.sql_alchemy_conn": ("sqlite:.*", _OWN_STORE),
    "core.remote_logging": (_OFF, _LOCAL_LOGS),
    "logging.remote_logging": (_OFF, _LOCAL_LOGS),
    "logging.logging_config_class": ("", "tidewheel sets up logging itself"),
    "metrics.statsd_on": (_OFF, "metrics are served for Prometheus instead"),
    "metrics.otel_on": (_OFF, "metrics are served for Prometheus instead"),
    "traces.otel_on": (_OFF, "no traces are sent"),
    "sentry.sentry_on": (_OFF, "nothing is sent to Sentry"),
    "scheduler.use_job_schedule": (_ON, "schedules run; pause a DAG to stop its own"),
    "api.ssl_cert": ("", _NO_TLS),
    "webserver.web_server_ssl_cert": ("", _NO_TLS),
    "dag_processor.dag_bundle_config_list": (
        r"(?s)(?!.*Git|.*S3|.*GCS).*",
        "DAGs are read from the one DAG folder",
    ),
}
_SINGLE_SIGN_ON = re.compile(r"\s*AUTH_TYPE\s*=\s*AUTH_(OAUTH|LDAP|OID|REMOTE_USER|SAML)")
_MOST_LISTED = 10


@dataclass(frozen=True)
class Ignored:
    """The value is left out, since it may be a secret."""

    place: str  # a file and line, or an environment variable
    option: str
    consequence: str | None = None  # None where it only tunes a part that tidewheel does not have

    @property
    def line(self) -> str:
        verdict = f"is not supported: {self.consequence}" if self.consequence else "has no effect"
        return f"{self.place}: {self.option} {verdict}."


def _given() -> Iterator[tuple[str, str, str, str]]:
    """Each option's place, section, key and value."""
    overridden = set()
    for name, value in sorted(os.environ.items()):
        if found := re.fullmatch(r"airflow__(.+?)__(.+)", name.lower()):
            overridden.add(found.groups())
            yield name, found[1], found[2], value
    if not (options := config_file()):
        return
    section = ""
    for number, line in enumerate(config_path().read_text("utf-8-sig").split("\n"), 1):
        if header := re.match(r"\s*\[(.+)\]", line):
            section = header[1].lower()
        elif entry := re.match(r"\s*(\w+)\s*[=:]", line):
            key = entry[1].lower()
            if key in options.get(section, ()) and (section, key) not in overridden:
                yield f"{config_path()}:{number}", section, key, options[section][key]


def find_ignored() -> list[Ignored]:
    """Those with a consequence come first."""
    honoured = {name for each in fields(Settings) for name in each.metadata.get("airflow", ())}
    found = [*_single_sign_on(), *_misspelt()]
    for place, section, key, given in _given():
        name, shown, value = f"{section}.{key}", f"[{section}] {key}", given.strip()
        if not value or section not in _ENGINE_SECTIONS:
            continue
        if name in _CONSEQUENCES:
            harmless, consequence = _CONSEQUENCES[name]
            if not re.fullmatch(harmless, value, re.IGNORECASE):
                asked = f" = {value}" if name == "core.executor" else ""
                found.append(Ignored(place, shown + asked, consequence))
        elif name not in honoured and name not in _READ_BY_TASKS:
            found.append(Ignored(place, shown))
    return sorted(found, key=lambda each: each.consequence is None)


def _misspelt() -> Iterator[Ignored]:
    known = [each.name for each in fields(Settings)]
    for variable in sorted(os.environ):
        name = variable.removeprefix("TIDEWHEEL_")
        if name != variable and name.lower() not in known:
            for close in get_close_matches(name.lower(), known, n=1, cutoff=0.8):
                yield Ignored(variable, "this name", f"the setting is TIDEWHEEL_{close.upper()}")


def _single_sign_on() -> Iterator[Ignored]:
    path = config_path().with_name("webserver_config.py")
    lines = path.read_text(errors="replace").split("\n") if path.is_file() else []
    for number, line in enumerate(lines, 1):
        if _SINGLE_SIGN_ON.match(line):
            yield Ignored(f"{path}:{number}", "AUTH_TYPE", _OWN_LOGIN)


def summarise_ignored() -> list[str]:
    """A line for each, but only a count for the hundreds in a file that Airflow generated."""
    found = find_ignored()
    harmless = sum(not each.consequence for each in found)
    if harmless <= _MOST_LISTED:
        return [each.line for each in found]
    count = f"{harmless} of Airflow's options have no effect here. See `tidewheel config lint`."
    return [*(each.line for each in found if each.consequence), count]
