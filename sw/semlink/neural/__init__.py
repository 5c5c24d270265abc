"""Neural networks without a framework, as on the board."""

from semlink.neural.network import Network, Step

__all__ = ["Network", "Step"]
