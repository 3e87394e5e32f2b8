"""The error for an answer to a call that is no longer waiting."""

from astromesh_adk.exceptions import ConfigurationError


class NotPendingError(ConfigurationError):
    """This session has no such call waiting."""
