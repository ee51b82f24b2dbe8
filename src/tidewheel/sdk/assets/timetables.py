"""Schedules that follow assets."""

from typing import Any

from tidewheel import settings
from tidewheel.schedule.timetables import NullTimetable, Timetable
from tidewheel.sdk.assets.definitions import AssetAll, BaseAsset
from tidewheel.sdk.exceptions import AirflowTimetableInvalid


class AssetTriggeredTimetable(NullTimetable):
    description = "When its assets are updated"

    def __init__(
        self, assets: Any = None, *, datasets: Any = None, batch_asset_events: bool | None = None
    ) -> None:
        given = datasets if assets is None else assets
        self.asset_condition = given if isinstance(given, BaseAsset) else AssetAll(*given)
        self.dataset_condition = self.asset_condition
        self._batches = batch_asset_events

    @property
    def batch_asset_events(self) -> bool:
        if self._batches is not None:
            return self._batches
        return settings.current().batch_asset_events or self._needs_batching

    @property
    def _needs_batching(self) -> bool:
        return bool(self.asset_condition.as_condition().needs_several)

    def validate(self) -> None:
        if self._batches is False and self._needs_batching:
            raise AirflowTimetableInvalid(
                "To wait for several assets, batch_asset_events must be on."
            )

    @property
    def summary(self) -> str:
        return "Asset"


class AssetOrTimeSchedule(AssetTriggeredTimetable):
    """Runs when the timetable says so, and also when the assets are updated."""

    def __init__(
        self,
        *,
        timetable: Timetable,
        assets: Any = None,
        datasets: Any = None,
        batch_asset_events: bool | None = None,
    ) -> None:
        super().__init__(assets, datasets=datasets, batch_asset_events=batch_asset_events)
        self.timetable = timetable
        self.periodic = timetable.periodic
        self.can_be_scheduled = timetable.can_be_scheduled
        self.active_runs_limit = timetable.active_runs_limit
        self.description = f"{timetable.description}, or when its assets are updated"

    @property
    def summary(self) -> str:
        return f"Asset or {self.timetable.summary}"

    def validate(self) -> None:
        if isinstance(self.timetable, AssetTriggeredTimetable):
            raise AirflowTimetableInvalid("Give assets as `assets`, and a time as `timetable`.")
        super().validate()
        self.timetable.validate()

    def next_dagrun_info(self, **kwargs: Any) -> Any:
        return self.timetable.next_dagrun_info(**kwargs)

    def infer_manual_data_interval(self, run_after: Any) -> Any:
        return self.timetable.infer_manual_data_interval(run_after=run_after)


DatasetTriggeredTimetable = AssetTriggeredTimetable
DatasetOrTimeSchedule = AssetOrTimeSchedule
