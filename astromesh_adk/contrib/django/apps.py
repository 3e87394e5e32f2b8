from django.apps import AppConfig
from django.conf import settings
from django.core.signals import request_finished, request_started

from astromesh_adk._agent.targets import connect
from astromesh_adk._app_tools.workers import note_request, note_response
from astromesh_adk._core.endpoint import ConnectionOptions
from astromesh_adk.exceptions import ConfigurationError


class AstromeshConfig(AppConfig):
    """Passes the `ASTROMESH` setting, a dict, to `connect`."""

    name = "astromesh_adk.contrib.django"
    label = "astromesh_adk"

    def ready(self) -> None:
        request_started.connect(note_request)
        request_finished.connect(note_response)
        if (setting := getattr(settings, "ASTROMESH", None)) is None:
            return
        options = {name.lower(): value for name, value in setting.items()}
        if unknown := options.keys() - {"url", "api_key", *ConnectionOptions.__annotations__}:
            raise ConfigurationError(f"the ASTROMESH setting has no {', '.join(sorted(unknown))}")
        try:
            connect(**options)
        except ConfigurationError as error:
            raise ConfigurationError(f"the ASTROMESH setting: {error}") from None
