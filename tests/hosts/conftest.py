"""Each test takes tokpick into a project outside the checkout, as a host would."""

from hosts import build_once, expected, host, source

__all__ = ["build_once", "expected", "host", "source"]
