"""Compiled loops and their gradients, against `jax.jit`."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

import tenferro as tn
from tenferro import TypedTensor

from .report import Result, print_table
from .timing import OURS, Contender, Peer, medians

JAX = "jax.jit"
jax.config.update("jax_enable_x64", True)


def logistic(rng, steps=20_000):
    """Euler's method for x' = r x (1 - x)."""

    def ours(rate, s):
        def step(x, _, s):
            return x.add(rate.mul(x, s).mul(x.neg(s).add(1, s), s).mul(1e-4, s), s), None

        return tn.scan(step, tn.full((), 0.1, tn.float64, s), None, s, length=steps)[0]

    def theirs(rate):
        return jax.lax.scan(lambda x, _: (x + rate * x * (1 - x) * 1e-4, None), 0.1, length=steps)[
            0
        ]

    return np.array(1.5), ours, theirs


def burgers(rng, points=64, steps=1000, dt=1e-3):
    """Viscous Burgers on a ring, by the classical Runge-Kutta method."""

    def ours(start, s):
        def rate(u, s):
            left, right = u.roll(1, 0, s), u.roll(-1, 0, s)
            curvature = left.add(right, s).sub(u.mul(2, s), s)
            return curvature.mul(5, s).sub(u.mul(right.sub(left, s), s), s)

        def step(u, _, s):
            a = rate(u, s)
            b = rate(u.add(a.mul(dt / 2, s), s), s)
            c = rate(u.add(b.mul(dt / 2, s), s), s)
            d = rate(u.add(c.mul(dt, s), s), s)
            return u.add(a.add(d, s).add(b.add(c, s).mul(2, s), s).mul(dt / 6, s), s), None

        return tn.scan(step, start, None, s, length=steps)[0].square(s).reduce_sum(None, s)

    def theirs(start):
        def rate(u):
            left, right = jnp.roll(u, 1), jnp.roll(u, -1)
            return (left + right - 2 * u) * 5 - u * (right - left)

        def step(u, _):
            a = rate(u)
            b = rate(u + a * (dt / 2))
            c = rate(u + b * (dt / 2))
            d = rate(u + c * dt)
            return u + (a + d + (b + c) * 2) * (dt / 6), None

        return jnp.sum(jax.lax.scan(step, start, length=steps)[0] ** 2)

    return np.sin(np.arange(points) * (2 * np.pi / points)), ours, theirs


def recurrent(rng, width=32, batch=8, steps=200):
    inputs = rng.standard_normal((steps, batch, width))

    def ours(weights, s):
        def step(state, x, s):
            return weights.matmul(state, s).add(x, s).tanh(s), None

        xs = s.upload(TypedTensor.from_numpy(inputs.T))
        last = tn.scan(step, tn.zeros((width, batch), tn.float64, s), xs, s)[0]
        return last.square(s).reduce_sum(None, s)

    def theirs(weights):
        def step(state, x):
            return jnp.tanh(state @ weights + x), None

        return jnp.sum(jax.lax.scan(step, jnp.zeros((batch, width)), inputs)[0] ** 2)

    return rng.standard_normal((width, width)) / width**0.5, ours, theirs


def lyapunov(rng, order=16, steps=200):
    """Orthogonal iteration, which sums the logarithms of the stretches."""
    weights = np.arange(1.0, order + 1)

    def ours(a, s):
        def step(q, _, s):
            q, r = tn.linalg.qr(a.matmul(q, s), s)
            return q, r.diagonal(s).abs(s).log(s)

        logs = tn.scan(step, tn.eye(order, tn.float64, s), None, s, length=steps)[1]
        return logs.reduce_sum(1, s).vdot(s.upload(TypedTensor.from_numpy(weights)), s)

    def theirs(a):
        def step(q, _):
            q, r = jnp.linalg.qr(a.T @ q)
            return q, jnp.log(jnp.abs(jnp.diagonal(r)))

        return jax.lax.scan(step, jnp.eye(order), length=steps)[1].sum(0) @ weights

    noise = rng.standard_normal((order, order))
    return np.diag(weights[::-1]) + 0.1 * noise, ours, theirs


CASES = {
    "scalar ODE, 20,000 steps": logistic,
    "64-point PDE by RK4, 1,000 steps": burgers,
    "RNN, width 32, batch 8, 200 steps": recurrent,
    "QR of 16x16, 200 steps": lyapunov,
}


def _race(name, make, gradient, options):
    array, ours, theirs = make(np.random.default_rng(0))
    if gradient:
        ours, theirs = tn.ad.grad(ours), jax.grad(theirs)
    jitted, operand = jax.jit(theirs), jnp.array(array)
    with options.backend.session() as s:
        given = s.upload(TypedTensor.from_numpy(array.T))
        contenders = {
            OURS: Contender(partial(tn.compile(ours), given, s), s.synchronize),
            JAX: Peer(lambda: jitted(operand).block_until_ready()),
        }
        found = s.download(contenders[OURS].call()).to_numpy().T
        np.testing.assert_allclose(found, contenders[JAX].call(), rtol=1e-7, atol=1e-9)
        return Result(name, medians(contenders, options.effort, (JAX,)))


def run(options):
    rows = [
        (name + ", gradient" * gradient, make, gradient)
        for name, make in CASES.items()
        for gradient in (False, True)
    ]
    results = (_race(*row, options) for row in rows if options.only in row[0])
    print_table("Compiled loops", results, (JAX,), (JAX,))
