"""ResNet-18 from examples/resnet.py, compiled, beside PyTorch and `jax.jit` in both layouts.

Every library gets the same float32 weights, with the batch norms folded in. The gradient is that
of the cross-entropy, by every weight and bias.
"""

import sys
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import torch
from torch.nn import functional

import tenferro as tn

from .report import Result, print_table
from .timing import OURS, Contender, Peer, medians, timed

sys.path.append(str(Path(__file__).parent.parent / "examples"))
import resnet

TORCH, JAX = "PyTorch", "jax.jit"
LAYOUTS = ("NCHW", "NHWC")


def _features(x, layers, convolve, relu, pool):
    x = pool(relu(convolve(x, *layers["conv1"], 2)))
    for block in resnet.BLOCKS:
        shrinks = layers.get(f"{block}.downsample.0")
        shortcut = convolve(x, *shrinks, 2) if shrinks else x
        x = relu(convolve(x, *layers[f"{block}.conv1"], 2 if shrinks else 1))
        x = convolve(x, *layers[f"{block}.conv2"], 1)
        x += shortcut
        x = relu(x)
    return x


def _ours(backend, layers, images, targets, gradient):
    def loss(layers, images, targets, s):
        chances = resnet.logits(layers, images, s).log_softmax(0, s)
        return chances.mul(targets, s).reduce_sum(None, s).neg(s)

    s = backend.session()
    images, targets = (s.upload(tn.TypedTensor.from_numpy(x.T)) for x in (images, targets))
    if gradient:
        call = partial(tn.compile(tn.ad.grad(loss)), layers, images, targets, s)
    else:
        call = partial(tn.compile(resnet.logits), layers, images, s)
    return Contender(call, s.synchronize), partial(_as_theirs, s)


def _as_theirs(s, found):
    """Row-major logits, or the weight and bias of each layer."""
    if not isinstance(found, dict):
        return s.download(found).to_numpy().T
    return {
        name: (_as_theirs(s, weight), _as_theirs(s, bias)[0])
        for name, (weight, bias) in found.items()
    }


def _torch(layout, arrays, images, targets, gradient):
    def laid_out(x):
        last = layout == "NHWC" and x.ndim == 4
        return torch.tensor(x).to(memory_format=torch.channels_last) if last else torch.tensor(x)

    def convolve(x, weight, bias, stride):
        return functional.conv2d(x, weight, bias, stride, weight.shape[-1] // 2)

    def logits():
        pool = partial(functional.max_pool2d, kernel_size=3, stride=2, padding=1)
        x = _features(images, layers, convolve, torch.relu_, pool)
        return functional.linear(x.mean((2, 3)), *layers["fc"])

    def gradients():
        found = torch.autograd.grad(-(logits().log_softmax(1) * targets).sum(), leaves)
        return nesting.unflatten(found)

    layers = jax.tree.map(lambda x: laid_out(x).requires_grad_(gradient), arrays)
    (leaves, nesting), images, targets = jax.tree.flatten(layers), *map(laid_out, (images, targets))
    return Peer(gradients if gradient else torch.inference_mode()(logits)), lambda found: found


def _jax(layout, arrays, images, targets, gradient):
    last = layout == "NHWC"
    space = (1, 2) if last else (2, 3)

    def convolve(x, weight, bias, stride):
        edge, numbers = weight.shape[0 if last else -1] // 2, "HWIO" if last else "OIHW"
        y = jax.lax.conv_general_dilated(
            x, weight, (stride,) * 2, [(edge, edge)] * 2, None, None, (layout, numbers, layout)
        )
        return y + (bias if last else bias[:, None, None])

    def pool(x):
        def each(value, other):
            return [value if axis in space else other for axis in range(4)]

        sizes = each(3, 1), each(2, 1), each((1, 1), (0, 0))
        return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, *sizes)

    def logits(layers, images):
        weight, bias = layers["fc"]
        return _features(images, layers, convolve, jax.nn.relu, pool).mean(space) @ weight.T + bias

    def loss(layers, images):
        return -(jax.nn.log_softmax(logits(layers, images)) * targets).sum()

    def permuted(order, tree):
        return jax.tree.map(lambda x: jnp.transpose(x, order) if last and x.ndim == 4 else x, tree)

    given = jax.device_put((permuted((2, 3, 1, 0), arrays), permuted((0, 2, 3, 1), images)))
    function = jax.jit(jax.grad(loss) if gradient else logits)
    return Peer(lambda: jax.block_until_ready(function(*given))), partial(permuted, (3, 2, 0, 1))


def _distance(found, expected):
    """The greatest relative error of any tensor."""
    pairs = zip(*map(jax.tree.leaves, (found, expected)), strict=True)
    return max(np.linalg.norm(x - np.asarray(y)) / np.linalg.norm(x) for x, y in pairs)


def _contenders(backend, layers, batch, gradient):
    """Each library's way, the time of our first call, and each peer's distance from our result."""
    arrays, rng = _as_theirs(backend.session(), layers), np.random.default_rng(batch)
    dtype = arrays["fc"][0].dtype
    images = rng.standard_normal((batch, 3, 224, 224), dtype)
    targets = np.eye(1000, dtype=dtype)[rng.integers(1000, size=batch)]
    ours, read = _ours(backend, layers, images, targets, gradient)
    first_call, found = timed(ours)
    contenders, found, distances = {OURS: ours}, read(found), []
    for peer, make in ((TORCH, _torch), (JAX, _jax)):
        for layout in LAYOUTS:
            contender, read = make(layout, arrays, images, targets, gradient)
            contenders[f"{peer} {layout}"] = contender
            distances.append(_distance(found, read(contender.call())))
    return contenders, first_call, distances


def _timings(options):
    s = options.backend.session()
    layers = resnet.load_layers(s)
    effort = options.effort._replace(seconds_per_turn=4 * options.effort.seconds_per_turn)
    for gradient, job in enumerate(("forward", "gradient")):
        names = {f"{job}, {batch} at a time": batch for batch in (1, 16)}
        names = {name: batch for name, batch in names.items() if options.only in name}
        if gradient and names:
            # In float32, rounding turns a ReLU on or off in one library or another, and that
            # moves its gradient by a percent. So all are compared in float64.
            doubles = tn.tree.map(lambda x: x.cast(tn.float64, s), layers)
            with jax.enable_x64():
                assert (
                    max(distances := _contenders(options.backend, doubles, 1, True)[2]) < 1e-10
                ), distances
        for name, batch in names.items():
            contenders, first_call, distances = _contenders(
                options.backend, layers, batch, bool(gradient)
            )
            assert min(distances) < 1e-2 if gradient else max(distances) < 1e-5, distances
            yield Result(name, medians(contenders, effort, list(contenders)[1:]), first_call)


def run(options):
    peers = [f"{peer} {layout}" for peer in (TORCH, JAX) for layout in LAYOUTS]
    print_table("ResNet-18, float32, compiled", _timings(options), peers, peers)
