"""`BuiltinBackend`: how our backends give way to a subclass's kernels, or to registered ones.

Our kernel for a composite does the work of its parts without calling their kernels. So it serves
only while the subclass leaves every part alone; otherwise the decomposition runs.
"""

from __future__ import annotations

from abc import abstractmethod

from .backend import Backend, Kernel, replay
from .kernel_results import BuiltinKernel
from .primitive import Call
from .program import Routine, decompose


class BuiltinBackend(Backend):
    """A backend of ours. A subclass overrides `kernel`, and passes other calls on to it."""

    @abstractmethod
    def _own_kernel(self, call: Call) -> Kernel | None:
        """Our kernel for a call. That of a `Routine` must itself ask for its steps' kernels."""

    def kernel(self, call: Call) -> Kernel | None:
        """The function that runs a validated call. The choice depends on specs alone."""
        kernel = self._own_kernel(call)
        if kernel is None:
            return None
        if not isinstance(call.primitive, Routine) and self._overrides_part(call):
            kernel = replay(self, decompose(call), call.primitive.multiple_results)
        return BuiltinKernel(self, call, kernel)

    def _is_extended(self) -> bool:
        return getattr(self.kernel, "__func__", None) is not BuiltinBackend.kernel

    def _overrides(self, call: Call) -> bool:
        """Whether a subclass has a kernel of its own for a call, or declines ours."""
        if not self._is_extended():
            return False
        kernel = self.kernel(call)
        if isinstance(kernel, BuiltinKernel):
            return kernel.backend is not self or kernel.call is not call
        return kernel is not None or self._own_kernel(call) is not None

    def _overrides_part(self, call: Call) -> bool:
        """Whether a subclass overrides anything in a composite's decomposition, at any depth."""
        if call.primitive.decomposition is None or not self._is_extended():
            return False
        parts = (equation.call for equation in decompose(call).equations)
        return any(self._overrides(part) or self._overrides_part(part) for part in parts)
