"""The methods of `WindowOps`, for `EagerTensor`."""

# Written by tools/generate.py. Change the op itself, and run that again.

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, Self

from tenferro_typed.dtypes import Integer
from tenferro_typed.ops.windows import GatherConfig, ScatterConfig
from tenferro_typed.tensor_base import T, TensorBase

from ..base import EagerBase, EagerStart


class EagerWindowOps(EagerBase[T]):
    """The methods of `WindowOps`, for `EagerTensor`."""

    __slots__ = ()

    def dynamic_slice(self, starts: Sequence[EagerStart], sizes: Sequence[int]) -> Self:
        """The window of `sizes` at `starts`, each an int or a rank-0 tensor, clamped to fit.

        Along an axis of extent n, y[i] = x[clamp(start, 0, n - size) + i].
        """
        self = self._joined("dynamic_slice", starts)
        return self._like(
            self._tensor.dynamic_slice(self._indices("dynamic_slice", starts), sizes, self._tape)
        )

    def dynamic_update_slice(self, update: Self, starts: Sequence[EagerStart]) -> Self:
        """With `update` written at `starts`, each an int or a rank-0 tensor, clamped to fit.

        Along an axis of extent n, y[clamp(start, 0, n - size) + i] = update[i].
        """
        self = self._joined("dynamic_update_slice", update, starts)
        return self._like(
            self._tensor.dynamic_update_slice(
                self._operand("dynamic_update_slice", update),
                self._indices("dynamic_update_slice", starts),
                self._tape,
            )
        )

    def gather(
        self, indices: EagerBase[Integer] | TensorBase[Integer], config: GatherConfig
    ) -> Self:
        """One window for each index vector, as StableHLO's gather. Starts are clamped to fit.

        Below, y[n, w] = x[i[n, 0] + w].
        """
        self = self._joined("gather", indices)
        return self._like(self._tensor.gather(self._operand("gather", indices), config, self._tape))

    def scatter(
        self,
        indices: EagerBase[Integer] | TensorBase[Integer],
        updates: Self,
        config: ScatterConfig,
        *,
        combine: Literal["set", "add", "mul", "min", "max"] = "add",
    ) -> Self:
        """With one window of `updates` combined in for each index vector, as StableHLO's scatter.

        A window that is partly out of range is dropped whole. Where `set` writes one place twice,
        the last update in column-major order wins.

        Below, y[i[n, 0] + w] += updates[n, w].
        """
        self = self._joined("scatter", indices, updates)
        return self._like(
            self._tensor.scatter(
                self._operand("scatter", indices),
                self._operand("scatter", updates),
                config,
                self._tape,
                combine=combine,
            )
        )
