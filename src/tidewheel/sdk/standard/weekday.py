"""Days of the week, as DAG authors name them."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any


class WeekDay(IntEnum):
    MONDAY = 1
    TUESDAY = 2
    WEDNESDAY = 3
    THURSDAY = 4
    FRIDAY = 5
    SATURDAY = 6
    SUNDAY = 7

    @classmethod
    def get_weekday_number(cls, week_day_str: str) -> "WeekDay":
        if week_day_str.upper() not in cls.__members__:
            raise AttributeError(f"{week_day_str!r} is not a day; give a name such as 'Monday'.")
        return cls[week_day_str.upper()]

    @classmethod
    def convert(cls, day: Any) -> "WeekDay":
        if not isinstance(day, cls | str):
            raise TypeError(f"{day!r} is not a day; give 'Monday' or WeekDay.MONDAY.")
        return day if isinstance(day, cls) else cls.get_weekday_number(str(day))

    @classmethod
    def validate_week_day(cls, week_day: Any) -> set["WeekDay"]:
        """One day or several, as a set."""
        is_several = isinstance(week_day, Iterable) and not isinstance(week_day, str)
        return set(map(cls.convert, week_day if is_several else [week_day]))
