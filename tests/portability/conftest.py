"""Other CPUs, compilers and systems. .ci/stages/portability.sh installs the tools that it needs."""

from hosts import build_once, expected, host, source

__all__ = ["build_once", "expected", "host", "source"]
