# fmt: off
# ruff: noqa
# Written by tidewheel.compat.stubs.
from tidewheel.sdk.runtime.constants import YES as _AIRFLOW_V_3_0_PLUS
AIRFLOW_V_3_0_PLUS = _AIRFLOW_V_3_0_PLUS
from tidewheel.sdk.runtime.constants import YES as _AIRFLOW_V_3_1_PLUS
AIRFLOW_V_3_1_PLUS = _AIRFLOW_V_3_1_PLUS
from tidewheel.sdk.runtime.constants import YES as _AIRFLOW_V_3_2_PLUS
AIRFLOW_V_3_2_PLUS = _AIRFLOW_V_3_2_PLUS
from tidewheel.sdk.runtime.constants import YES as _AIRFLOW_V_3_3_PLUS
AIRFLOW_V_3_3_PLUS = _AIRFLOW_V_3_3_PLUS
from tidewheel.sdk.runtime.constants import YES as _AIRFLOW_V_3_4_PLUS
AIRFLOW_V_3_4_PLUS = _AIRFLOW_V_3_4_PLUS
