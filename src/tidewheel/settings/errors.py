class SettingsError(Exception):
    """A setting cannot be used. The message names it, and what it accepts."""
