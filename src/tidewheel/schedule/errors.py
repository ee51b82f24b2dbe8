"""Why a schedule is refused."""

from tidewheel.model.errors import UserError


class AirflowTimetableInvalid(UserError):
    """The schedule cannot be used as written."""
