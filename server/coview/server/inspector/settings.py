"""Settings of the inspector."""

from coview.core.settings import Settings

PATH = "/inspector/"


class InspectorSettings(Settings):
    inspector: bool = True
    """Serve the inspector on the HTTP port, at /inspector/."""
    inspector_booking: bool = False
    """Give the inspector a button that books a home. It closes real nights, so it is for demos."""
