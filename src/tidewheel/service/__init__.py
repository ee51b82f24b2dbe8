"""What users can ask and do, written once for the command line, the API and the pages.

Every function takes the store first. Those that change something take the `actor` to audit.
"""

from tidewheel.store.database import Store

__all__ = ["Store"]
