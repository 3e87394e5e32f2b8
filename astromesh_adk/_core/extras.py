"""Names the extra that a missing import belongs to."""

import contextlib
from collections.abc import Iterator

from astromesh_adk.exceptions import ConfigurationError


class MissingExtraError(ConfigurationError, ImportError):
    """Both, so that `except ImportError` around an optional import still works."""


def missing_extra(extra: str, feature: str) -> MissingExtraError:
    return MissingExtraError(
        f"{feature} needs the {extra!r} extra. In a clone of this project's repository, run: "
        f'pip install ".[{extra}]"'
    )


@contextlib.contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise missing_extra(extra, feature) from error
