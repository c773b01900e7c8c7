"""`compile`: tracing and fusing a function."""

# A package comes before its modules, or two threads' first imports could deadlock.
from .. import ad as _ad  # noqa: F401
