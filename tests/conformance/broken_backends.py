"""Backends with one deliberate fault each, which the conformance kit must catch."""

import numpy as np

import tenferro as tn
from tenferro import primitives as p

SOUND = tn.CpuBackend(kernels="numpy")


class Decomposing(tn.Backend):
    """Sound, with no kernel for any composite. A subclass swaps in a fault for one primitive."""

    primitive = None

    def kernel(self, call):
        sound = None if call.primitive.decomposition else SOUND.kernel(call)
        if call.primitive is not self.primitive:
            return sound
        return lambda *operands: self.broken(call, sound, *operands)


def compact(array):
    return np.asarray(array, order="F")


class RowMajorReshape(Decomposing):
    primitive = p.reshape

    def broken(self, call, sound, x):
        return compact(x.reshape(call.result.shape, order="C"))


class LeadingBatchAxes(Decomposing):
    primitive = p.dot_general

    def broken(self, call, sound, x, y):
        result, count = sound(x, y), len(call.params["config"].lhs_batch_dims)
        leading = np.moveaxis(result, range(-count, 0), range(count))
        return compact(leading.reshape(result.shape, order="F"))


class FloorDivision(Decomposing):
    primitive = p.div

    def broken(self, call, sound, x, y):
        result = sound(x, y)
        return compact(x // y) if x.dtype.kind == "i" else result


class DroppedConjugation(Decomposing):
    primitive = p.dot_general

    def broken(self, call, sound, x, y):
        return SOUND.kernel(call._replace(params={**call.params, "conj": (False, False)}))(x, y)


class NanSkippingMax(Decomposing):
    primitive = p.reduce_max

    def broken(self, call, sound, x):
        return compact(np.fmax.reduce(x, call.params["axes"]))


class NaiveFloat32Sum(Decomposing):
    primitive = p.reduce_sum

    def broken(self, call, sound, x):
        if x.dtype != np.float32 or x.size == 0:
            return sound(x)
        for axis in reversed(call.params["axes"]):
            x = np.cumsum(x, axis).take(-1, axis)
        return compact(x)


class MutatedInput(Decomposing):
    primitive = p.neg

    def broken(self, call, sound, x):
        result = sound(x)
        if x.flags.writeable:
            x[...] = result
        return result


class WrappedIndices(Decomposing):
    primitive = p.wrap_indices

    def broken(self, call, sound, indices):
        return compact(indices.astype(np.int64) % max(call.params["extent"], 1))


class RowMajorResult(Decomposing):
    primitive = p.exp

    def broken(self, call, sound, x):
        return np.asarray(sound(x), order="C")


class PromotedResult(Decomposing):
    primitive = p.sqrt

    def broken(self, call, sound, x):
        return compact(sound(x).astype(np.result_type(x, np.float64)))


class IgnoredStrides(Decomposing):
    primitive = p.floor

    def broken(self, call, sound, x):
        return sound(x.ravel("K").reshape(x.shape, order="F"))


class LostSignOfZero(Decomposing):
    primitive = p.sin

    def broken(self, call, sound, x):
        return compact(sound(x) + x.dtype.type(0))


class NanAtComplexPole(Decomposing):
    primitive = p.log

    def broken(self, call, sound, z):
        return compact(np.where(z == 0, np.nan, sound(z)))


class FlippedComplexInfinity(Decomposing):
    primitive = p.log

    def broken(self, call, sound, z):
        return compact(np.where(z == 0, np.inf, sound(z)))


class ShortMantissaProduct(Decomposing):
    """Keeps the ten fraction bits of TF32."""

    primitive = p.dot_general

    def broken(self, call, sound, x, y):
        if x.dtype == np.float32:
            x, y = (compact((z.view(np.int32) + 2**12) & -(2**13)).view(np.float32) for z in (x, y))
        return sound(x, y)


class DroppedLastTerm(Decomposing):
    """Wrong only for long sums, as a kernel that mishandles its last vector is."""

    primitive = p.dot_general

    def broken(self, call, sound, x, y):
        return sound(np.append(x[:-1], x[:1] * 0) if x.ndim == 1 and x.size > 10**5 else x, y)


class ReusedBuffer(Decomposing):
    primitive = p.cos

    def __init__(self):
        self.buffers = {}

    def broken(self, call, sound, x):
        buffer = self.buffers.setdefault(call.result, sound(x))
        buffer[...] = sound(x)
        return buffer


class Crashing(Decomposing):
    primitive = p.tanh

    def broken(self, call, sound, x):
        raise KeyError("no such register")


class Empty(tn.Backend):
    def kernel(self, call):
        return None
