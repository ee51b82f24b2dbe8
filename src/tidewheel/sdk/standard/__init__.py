"""The operators, sensors, triggers and hooks of Airflow's standard provider."""

# What the warm parent imports, so that no try has to.
WARM_MODULES = (
    "tidewheel.sdk.runtime.configuration",
    "tidewheel.sdk.runtime.constants",
    "tidewheel.sdk.runtime.dates",
    "tidewheel.sdk.runtime.variables",
    "tidewheel.sdk.standard.bash",
    "tidewheel.sdk.standard.decorators",
    "tidewheel.sdk.standard.empty",
)
