"""Opening the visitors' store that the settings name. It lives where the ledger does."""

from coview.storage.ledger.current import ledger_folder
from coview.storage.releases import Store
from coview.storage.visitors.settings import VisitorSettings
from coview.storage.visitors.sqlite import SqliteVisitors
from coview.storage.visitors.visitors import Visitors


def open_visitors(settings: VisitorSettings, store: Store) -> Visitors:
    """Open the ledger first, which refuses settings that give neither a place."""
    if settings.redis is not None:
        from coview.storage.visitors.redis import RedisVisitors

        return RedisVisitors(settings)
    folder = ledger_folder(settings, store)
    assert folder is not None
    return SqliteVisitors(folder, settings.visitor_days * 86_400)
