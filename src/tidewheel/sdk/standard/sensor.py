"""The base of every sensor: poking, rescheduling, and what a timeout means."""

import random
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, NoReturn, TypeVar

from tidewheel import settings
from tidewheel.sdk import dates
from tidewheel.sdk.exceptions import (
    AirflowException,
    AirflowFailException,
    AirflowRescheduleException,
    AirflowSensorTimeout,
    AirflowSkipException,
    AirflowTaskTimeout,
    InvalidValue,
    TaskDeferralTimeout,
)
from tidewheel.sdk.runtime.configuration import conf
from tidewheel.sdk.tasks.operator import BaseOperator
from tidewheel.sdk.tasks.skipping import SkipMixin

Sensor = TypeVar("Sensor", bound="type[BaseSensorOperator]")

DEFAULT_POKE_INTERVAL = 60
_MOST_DOUBLINGS = 40


class PokeReturnValue:
    """What `poke` returns to end the wait with an XCom."""

    def __init__(self, is_done: bool, xcom_value: Any = None) -> None:
        self.is_done = is_done
        self.xcom_value = xcom_value

    def __bool__(self) -> bool:
        return bool(self.is_done)


def _seconds(name: str, given: object) -> float:
    seconds = given.total_seconds() if isinstance(given, timedelta) else given
    if not isinstance(seconds, int | float) or not seconds >= 0:
        raise InvalidValue(f"{name} is {given!r}; give a timedelta, or seconds from 0 upwards.")
    return float(seconds)


def is_deferrable(given: bool | None) -> bool:
    return settings.current().default_deferrable if given is None else given


class BaseSensorOperator(BaseOperator, SkipMixin):
    """Subclass it and write `poke`, which is called until it returns something true."""

    ui_color = "#e6f1f2"
    valid_modes: Sequence[str] = ["poke", "reschedule"]
    _is_sensor = True

    def __init__(
        self,
        *,
        poke_interval: timedelta | float = DEFAULT_POKE_INTERVAL,
        timeout: timedelta | float | None = None,
        soft_fail: bool = False,
        mode: str = "poke",
        exponential_backoff: bool = False,
        max_wait: timedelta | float | None = None,
        silent_fail: bool = False,
        never_fail: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if mode not in self.valid_modes:
            raise InvalidValue(f"mode is {mode!r}; give {' or '.join(self.valid_modes)}.")
        if soft_fail and never_fail:
            raise InvalidValue("Give soft_fail or never_fail, not both: never_fail covers more.")
        self._has_own_timeout = timeout is not None
        if timeout is None:
            timeout = conf.getfloat("sensors", "default_timeout")
        self.poke_interval = _seconds("poke_interval", poke_interval)
        self.timeout = _seconds("timeout", timeout)
        self.max_wait = None if max_wait is None else timedelta(0, _seconds("max_wait", max_wait))
        self.mode = mode
        self.exponential_backoff = exponential_backoff
        self.soft_fail = soft_fail
        self.silent_fail = silent_fail
        self.never_fail = never_fail

    @property
    def reschedule(self) -> bool:
        return self.mode == "reschedule"

    def poke(self, context: Any) -> Any:
        raise AirflowException(f"{type(self).__name__} must define poke(self, context).")

    def execute(self, context: Any) -> Any:
        waited = self.__stopwatch(context)
        pokes = context["ti"].reschedules if self.reschedule else 0
        while not (result := self.__guarded_poke(context)):
            pokes += 1
            if waited() > self.timeout:
                fail(self, AirflowSensorTimeout(f"The sensor timed out after {self.timeout:g} s."))
            pause = pause_after(self, pokes, self.timeout - waited())
            if self.reschedule:
                raise AirflowRescheduleException(dates.now() + timedelta(seconds=pause))
            time.sleep(pause)
        self.log.info("The wait is over.")
        return result.xcom_value if isinstance(result, PokeReturnValue) else None

    def __stopwatch(self, context: Any) -> Callable[[], float]:
        """A rescheduling sensor counts from its first try, across reschedules and retries."""
        first = context["ti"].first_start_date if self.reschedule else None
        earlier = (dates.now() - dates.as_utc(first)).total_seconds() if first else 0
        began = time.monotonic()
        return lambda: earlier + time.monotonic() - began

    def __guarded_poke(self, context: Any) -> Any:
        try:
            return self.poke(context)
        except AirflowSkipException:
            raise
        except (AirflowSensorTimeout, AirflowTaskTimeout, AirflowFailException) as error:
            fail(self, error)
        except Exception as error:
            if self.silent_fail:
                self.log.exception("The poke failed; silent_fail is set, so the wait goes on.")
                return False
            if self.never_fail:
                fail(self, error)
            raise

    def resume_execution(
        self, next_method: str, next_kwargs: Mapping[str, Any] | None, context: Any
    ) -> Any:
        try:
            return super().resume_execution(next_method, next_kwargs, context)
        except AirflowSkipException:
            raise
        except TaskDeferralTimeout:
            fail(self, AirflowSensorTimeout("The sensor timed out while it was deferred."))
        except AirflowException as error:
            fail(self, error)


# These are not methods, since any subclass may have its own of the same name.


def fail(sensor: BaseSensorOperator, error: BaseException) -> NoReturn:
    """Raise `error`, or skip if the sensor was told to fail softly."""
    if sensor.soft_fail or sensor.never_fail:
        flag = "soft_fail" if sensor.soft_fail else "never_fail"
        raise AirflowSkipException(f"Skipped, since {flag} is set: {error}") from error
    raise error


def pause_after(sensor: BaseSensorOperator, pokes: int, left: float) -> float:
    if not sensor.exponential_backoff:
        return sensor.poke_interval
    shortest = max(1, sensor.poke_interval * 2.0 ** min(pokes - 2, _MOST_DOUBLINGS))
    pause = min(random.SystemRandom().uniform(shortest, 2 * shortest), max(left, 0))
    return min(pause, sensor.max_wait.total_seconds()) if sensor.max_wait else pause


def poke_mode_only(cls: Sensor) -> Sensor:
    """For a sensor that keeps state between pokes, which rescheduling would lose."""
    if not issubclass(cls, BaseSensorOperator):
        raise ValueError(f"@poke_mode_only is for sensors, and {cls.__name__} is not one.")
    cls.valid_modes = ("poke",)
    return cls
