"""Every setting and path. `current()` reads them once per process."""

from tidewheel.settings.sources import SettingsError, airflow_option, current, reload
from tidewheel.settings.table import Settings

__all__ = ["Settings", "SettingsError", "airflow_option", "current", "reload"]
