"""Train a small classifier on scikit-learn's digits, with `grad` and again with `backward()`."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from sklearn.datasets import load_digits  # type: ignore[import-untyped]

import tenferro as tn
from devices import parser_with_device
from tenferro import BackendSession, EagerTensor, TypedTensor, ad, float32, int64

Floats: TypeAlias = TypedTensor[float32]
Weights: TypeAlias = list[Floats]

HIDDEN, BATCH, RATE, HELD_OUT = 64, 32, 0.2, 360


class Digits(NamedTuple):
    """A column of 64 pixels for each image, and a row of their labels."""

    pixels: Floats
    labels: TypedTensor[int64]


Step: TypeAlias = Callable[[Weights, Digits, BackendSession], tuple[float, Weights]]


def load(s: BackendSession) -> tuple[Digits, Digits]:
    """The images to train on, and those held out."""
    images, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    training, held_out = (
        Digits(
            s.upload(TypedTensor.from_numpy(np.asarray(images[part].T / 16, np.float32))),
            s.upload(TypedTensor.from_numpy(np.asarray(labels[None, part], np.int64))),
        )
        for part in (order[HELD_OUT:], order[:HELD_OUT])
    )
    return training, held_out


def batches(digits: Digits, epoch: int, s: BackendSession) -> Iterator[Digits]:
    """Every image once, in an order that depends on the epoch alone."""
    count = digits.labels.size
    order = tn.random.uniform(tn.random.key(epoch), (count,), float32, s).argsort(0, s)
    for start in range(0, count, BATCH):
        chosen = order.slice((start,), (min(start + BATCH, count),), s)
        yield Digits(digits.pixels.take(chosen, 1, s), digits.labels.take(chosen, 1, s))


def initial_weights(s: BackendSession) -> Weights:
    """A matrix and a column of biases for each of two layers."""
    weights = []
    for key, shape in zip(
        tn.random.split(tn.random.key(0), 2), ((HIDDEN, 64), (10, HIDDEN)), strict=True
    ):
        weights.append(tn.random.normal(key, shape, float32, s, std=shape[1] ** -0.5))
        weights.append(tn.zeros((shape[0], 1), float32, s))
    return weights


def logits(weights: Weights, pixels: Floats, s: BackendSession) -> Floats:
    """A score for each digit and image."""
    w1, b1, w2, b2 = weights
    return w2.matmul(w1.matmul(pixels, s).add(b1, s).relu(s), s).add(b2, s)


def cross_entropy(weights: Weights, digits: Digits, s: BackendSession) -> Floats:
    """The mean of -log(probability of the right label)."""
    scores = logits(weights, digits.pixels, s).log_softmax(0, s)
    return scores.take_along_axis(digits.labels, 0, s).reduce_mean(None, s).neg(s)


def step_with_grad(weights: Weights, digits: Digits, s: BackendSession) -> tuple[float, Weights]:
    """One step of gradient descent, by transforming the loss function."""
    loss, slopes = ad.value_and_grad(cross_entropy)(weights, digits, s)
    return s.item(loss), [w.sub(g.mul(RATE, s), s) for w, g in zip(weights, slopes, strict=True)]


def step_with_backward(
    weights: Weights, digits: Digits, s: BackendSession
) -> tuple[float, Weights]:
    """The same step, written as in PyTorch."""
    w1, b1, w2, b2 = leaves = [EagerTensor(w, s, requires_grad=True) for w in weights]
    pixels, labels = EagerTensor(digits.pixels, s), EagerTensor(digits.labels, s)
    scores = (w2 @ (w1 @ pixels + b1).relu() + b2).log_softmax(0)
    loss = -scores.take_along_axis(labels, 0).reduce_mean(None)
    loss.backward()
    with tn.no_grad(s):
        for leaf in leaves:
            assert leaf.grad is not None
            leaf.sub_(leaf.grad * RATE)
    return loss.item(), [leaf.value for leaf in leaves]


def accuracy(weights: Weights, digits: Digits, s: BackendSession) -> float:
    """The share of images whose best score is that of their label."""
    right = logits(weights, digits.pixels, s).argmax(0, s).eq(digits.labels, s)
    return s.item(right.cast(float32, s).reduce_mean(None, s))


def train(step: Step, epochs: int, s: BackendSession) -> Iterator[tuple[float, float]]:
    """The mean loss and the held-out accuracy after each epoch."""
    (training, held_out), weights = load(s), initial_weights(s)
    for epoch in range(1, epochs + 1):
        losses = []
        for digits in batches(training, epoch, s):
            loss, weights = step(weights, digits, s)
            losses.append(loss)
        yield sum(losses) / len(losses), accuracy(weights, held_out, s)


def main() -> None:
    """Train both ways side by side."""
    parser = parser_with_device(__doc__)
    parser.add_argument("--epochs", type=int, default=20, help="passes over the images")
    options = parser.parse_args()
    print("epoch  loss with grad  loss with backward()  held-out accuracy")
    with options.backend.session() as s:
        runs = (train(step, options.epochs, s) for step in (step_with_grad, step_with_backward))
        for epoch, ((loss, right), (eager_loss, _)) in enumerate(zip(*runs, strict=True), 1):
            print(f"{epoch:5}  {loss:14.8f}  {eager_loss:20.8f}  {right:17.1%}", flush=True)


if __name__ == "__main__":
    main()
