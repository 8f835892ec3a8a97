"""The stores that are watched side by side."""

from dataclasses import dataclass

from memdeck_core.config.options import option


@dataclass(frozen=True)
class FleetSettings:
    stores: tuple[str, ...] = option((), "fleet.stores", "FLEET_STORES")
    timeout_seconds: float = option(
        120.0, "fleet.timeoutSeconds", "FLEET_TIMEOUT_SECONDS", low=0.1, high=86_400
    )
    """How long one store may take to answer."""
