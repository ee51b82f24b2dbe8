"""Reading settings from the environment and `airflow.cfg`."""

import os
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import Field, fields
from functools import cache
from pathlib import Path
from typing import Any, NoReturn, get_args

from tidewheel.settings.table import Settings
from tidewheel.settings.withheld import FILE_VARIABLE, read_file, withheld

_BOOLEANS = dict.fromkeys(("true", "t", "1", "yes", "on"), True) | dict.fromkeys(
    ("false", "f", "0", "no", "off"), False
)
_WANTED = {bool: "True or False", int: "a whole number", float: "a number"}


class SettingsError(Exception):
    """A setting cannot be used. The message names it, and what it accepts."""


def environment() -> Mapping[str, str]:
    """Read settings from this: under a worker, `os.environ` lacks the secret ones."""
    try:
        return ChainMap(os.environ, dict(withheld()))
    except (OSError, ValueError):
        raise SettingsError(
            f"{FILE_VARIABLE} names the settings of a worker that has ended, or that belongs to "
            "another user. Unset it, and give this process any secret settings that it needs."
        ) from None


@cache
def project_folder() -> Path:
    # Processes that tidewheel starts inherit its answer, since they change folder.
    if given := os.environ.get("TIDEWHEEL_PROJECT") or os.environ.get("AIRFLOW_HOME"):
        return Path(given).expanduser().absolute()
    here = Path.cwd()
    return next((up for up in (here, *here.parents) if (up / ".tidewheel").is_dir()), here)


def config_path() -> Path:
    return project_folder() / os.path.expanduser(os.environ.get("AIRFLOW_CONFIG", "airflow.cfg"))


@cache
def config_file() -> Mapping[str, Mapping[str, str]]:
    """The options in `airflow.cfg`, by section."""
    path = config_path()
    if not path.is_file():
        return {}
    import configparser

    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read(path, encoding="utf-8-sig")
    except (configparser.Error, UnicodeDecodeError) as error:
        problem = " ".join(str(error).split())
        raise SettingsError(f"{path} is not a UTF-8 INI file: {problem}") from None
    return {name.lower(): dict(parser[name]) for name in parser.sections()}


def airflow_variable(section: str, key: str) -> str:
    return f"AIRFLOW__{section.replace('.', '_')}__{key}".upper()


def airflow_option(section: str, key: str) -> str | None:
    """Any Airflow option as the user set it, whether or not it means something to tidewheel."""
    value = environment().get(airflow_variable(section, key))
    if value is None:
        value = config_file().get(section.lower(), {}).get(key.lower())
    return value


def given_by_user(setting: Field[Any]) -> tuple[str, str] | None:
    """Where the user set it, and to what."""
    own = f"TIDEWHEEL_{setting.name.upper()}"
    if text := environment().get(own):
        return own, text
    for option in setting.metadata["airflow"]:
        section, key = option.split(".")
        if text := airflow_option(section, key):
            variable = airflow_variable(section, key)
            in_file = f"[{section}] {key} in {config_path()}"
            return variable if variable in environment() else in_file, text
    return None


def _convert(setting: Field[Any], source: str, text: str) -> Any:
    def refuse(wanted: str) -> NoReturn:
        raise SettingsError(f"{source} is {text!r}; set it to {wanted}.") from None

    kind: Any = next(iter(get_args(setting.type)), setting.type)
    if (choices := setting.metadata["choices"]) and text not in choices:
        refuse(" or ".join(filter(None, choices)))
    if (form := setting.metadata["form"]) and not form.fits(text):
        refuse(form.wanted)
    if kind not in _WANTED:
        return text
    try:
        value = _BOOLEANS[text.strip().lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        refuse(_WANTED[kind])
    if not value >= (minimum := setting.metadata["minimum"]):
        refuse(f"{minimum} or more")
    if value > (maximum := setting.metadata["maximum"]):
        refuse(f"{maximum} or less")
    return value


@cache
def current() -> Settings:
    project = project_folder()
    values = {}
    for setting in fields(Settings)[1:]:  # all but `project`
        given = given_by_user(setting)
        value: Any = _convert(setting, *given) if given else setting.default
        if setting.type is Path:
            value = project / os.path.expanduser(os.path.expandvars(value))
        values[setting.name] = value
    return Settings(project, **values)


def reload() -> Settings:
    """Read the settings again, after the environment or the current folder has changed."""
    for cached in (project_folder, config_file, read_file, current):
        cached.cache_clear()
    return current()
