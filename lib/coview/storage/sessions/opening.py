"""Opening the sessions' store that the settings name. It lives where the ledger does."""

from coview.storage.ledger.current import ledger_folder
from coview.storage.releases import Store
from coview.storage.sessions.sessions import SessionStore
from coview.storage.sessions.settings import SessionMemorySettings
from coview.storage.sessions.sqlite import SqliteSessions


def open_sessions(settings: SessionMemorySettings, store: Store) -> SessionStore:
    """Open the ledger first, which refuses settings that give neither a place."""
    if settings.redis is not None:
        from coview.storage.sessions.redis import RedisSessions

        return RedisSessions(settings)
    folder = ledger_folder(settings, store)
    assert folder is not None
    return SqliteSessions(folder, settings.session_minutes * 60, settings.max_sessions)
