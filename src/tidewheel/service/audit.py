"""Who changed what."""

from tidewheel.model.listing import EVERYTHING, AuditFilter, Listing, Page
from tidewheel.store.database import Store
from tidewheel.store.queries import history
from tidewheel.store.queries.history import AuditEntry

__all__ = ["AuditEntry", "list_audit"]


def list_audit(store: Store, wanted: AuditFilter, page: Page = EVERYTHING) -> Listing[AuditEntry]:
    """Orders: any field of `AuditEntry`; id is the fast one."""
    with store.read() as db:
        return history.list_audit(db, wanted, page)
