"""The loop that QR, LU and Cholesky share: factor a panel of columns, and update those after it."""

from __future__ import annotations

from collections.abc import Callable

from ..builder import Word
from .blocks import strip_width
from .procedures import Code
from .storage import rounded_up

WIDEST_PANEL = 32


def panel_width(f: Code, order: Word) -> Word:
    """Wide panels make quicker products, but take longer to factor."""
    return f.select(order < 96, 8, f.select(order < 384, 16, WIDEST_PANEL)).at_least(f.line)


def by_panels(
    f: Code,
    shape: tuple[Word, Word, Word],
    factor: Callable[[Word], None],
    update: Callable[[Word, Word, Word], None],
) -> None:
    """Factor the first k of n columns, of m rows. `shape` is m, n and k.

    `factor` takes a panel's first column. `update` takes that, and the start and width of a strip.
    """
    (m, n, k), panel = shape, panel_width(f, shape[2])
    factor(f.integer(0))
    with f.loop(0, k.at_most(n - panel), panel) as first:
        following, width = first + panel, strip_width(f, n)
        work = (m - first) * (n - following) * panel * 2
        with f.dealt(following // width, rounded_up(n, width) // width, work) as strip:
            left = (strip * width).at_least(following)
            update(first, left, (strip * width + width).at_most(n) - left)
            # The next panel is factored while other threads still update the rest.
            with f.when(f.all_of(left.eq(following), following < k)):
                factor(following)
