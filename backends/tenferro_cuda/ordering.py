"""Sorting. `sort` and `topk` are built on `argsort`."""

from __future__ import annotations

from collections.abc import Callable

from tenferro_kernels.cuda.grids import power_of_two
from tenferro_kernels.cuda.sorting import MERGE_RUNS, RUN, SORT_RUNS, key_body
from tenferro_kernels.cuda.source import THREADS, divisor_words
from tenferro_kernels.layout import axes_of
from tenferro_kernels.planning import per_layout
from tenferro_typed.backend import Kernel
from tenferro_typed.primitive import Call
from tenferro_typed.spec import other_axes

from .copying import compactor, strides_in_order
from .device import DeviceArray, Queue
from .launching import launcher, map_elements


def sorter(
    queue: Queue, length: int, rows: int
) -> Callable[[DeviceArray], tuple[DeviceArray, DeviceArray]]:
    """A function from compact rows of int64 keys, which it overwrites, to them sorted and where
    in its row each came from.
    """
    size, width = length * rows, min(power_of_two(length), RUN)
    runs = -(-length // width)
    words = [length, rows, width, *divisor_words(runs)]
    sort_runs = launcher(queue, SORT_RUNS, words, -(-runs * rows * width // RUN))
    merges = [
        launcher(queue, MERGE_RUNS, [size, RUN << n, *divisor_words(length)], -(-size // THREADS))
        for n in range((runs - 1).bit_length())
    ]

    def sort(keys: DeviceArray) -> tuple[DeviceArray, DeviceArray]:
        done = queue.empty(8 * size), queue.empty(8 * size)
        sort_runs(keys.pointer, *[x.pointer for x in done])
        spare = keys, queue.empty(8 * size if merges else 0)
        for merge in merges:
            merge(*[x.pointer for x in done + spare])
            done, spare = spare, done
        return done

    return sort


def argsort_kernel(queue: Queue, call: Call) -> Kernel:
    """Keys laid out with the axis fastest, sorted, and their order laid out as the result."""
    (x,), spec, axis = call.operands, call.result, call.params["axis"]
    in_rows = strides_in_order(spec, (axis, *other_axes(x.ndim, (axis,))))
    sort = sorter(queue, x.shape[axis], x.size // x.shape[axis])
    compact, body = compactor(queue, spec, in_rows), key_body(x.dtype, call.params["descending"])

    def plan(array: DeviceArray) -> Kernel:
        axes = sorted(axes_of(x.shape, (array.strides, in_rows)), key=lambda a: a.strides[1])
        make_keys = map_elements(queue, body, axes)

        def run(array: DeviceArray) -> DeviceArray:
            keys = queue.empty(8 * x.size)
            make_keys(array.pointer, keys.pointer)
            return compact(sort(keys)[1].view(in_rows))

        return run

    return per_layout(plan)
