"""`NodePolicy`, as far as a flow with no registry and no retries can honour PenguiFlow's."""

from typing import Any, Literal, Never, Self

from astromesh_adk._core.lacking import refuse_options
from astromesh_adk.exceptions import ConfigurationError


class NodePolicy:
    """A node's policy, for code that was written for PenguiFlow.

    PenguiFlow validates messages only against a registry. A flow here has none, so every value of
    `validate` behaves like "none".

    Raises:
        ConfigurationError: `validate` is not valid, or a timeout or retries are asked for.
    """

    def __init__(
        self, validate: Literal["both", "in", "out", "none"] = "both", **unknown: Never
    ) -> None:
        refuse_options("NodePolicy", filter(unknown.get, unknown))
        if validate not in ("both", "in", "out", "none"):
            raise ConfigurationError("validate must be 'both', 'in', 'out' or 'none'")
        self.validate = validate

    @classmethod
    def of(cls, policy: Any) -> Self:
        """Returns a checked copy of our policy or of PenguiFlow's."""
        limits: Any = {name: getattr(policy, name, None) for name in ("timeout_s", "max_retries")}
        return cls(policy.validate if policy else "both", **limits)
