"""Factorizations by legs, against NumPy and SciPy on the fused matrix."""

import numpy as np
import pytest
import scipy.linalg

import tenferro as tn
from tenferro import factorize, linalg

DTYPES = [np.float32, np.float64, np.complex64, np.complex128]
tensor = tn.TypedTensor.from_numpy


@pytest.fixture
def s():
    with tn.CpuBackend().session() as session:
        yield session


def drawn(shape, dtype=np.float64, seed=0):
    real, imaginary = np.random.default_rng(seed).normal(size=(2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def close(found, expected):
    found = found.to_numpy() if isinstance(found, tn.TypedTensor) else found
    np.testing.assert_allclose(found, expected, atol=300 * np.finfo(found.dtype).eps, rtol=0)


@pytest.mark.parametrize("seed", range(24))
def test_any_split_multiplies_back(s, seed):
    rng = np.random.default_rng(seed)
    labels = "abcde"[: rng.integers(6)]
    a = drawn(rng.integers(1, 4, len(labels)), DTYPES[seed % 4], seed)
    mixed, count = "".join(rng.permutation(list(labels))), rng.integers(len(labels) + 1)
    left, right = ("".join(rng.permutation([*x, "z"])) for x in (mixed[:count], mixed[count:]))
    equation, back = f"{labels}->{left},{right}", f"{left},{right}->{labels}"

    u, values, vh, discarded = (x.to_numpy() for x in factorize.svd(equation, tensor(a), s))
    close(np.einsum(f"z,{back}", values, u, vh), a)
    matrix = np.einsum(f"{labels}->{mixed}", a)
    close(values, scipy.linalg.svdvals(matrix.reshape(int(np.prod(matrix.shape[:count])), -1)))
    assert discarded == 0
    for split in (factorize.qr, factorize.polar):
        first, second = (x.to_numpy() for x in split(equation, tensor(a), s))
        close(np.einsum(back, first, second), a)
        first = np.moveaxis(first, left.index("z"), 0)
        close(scipy.linalg.svdvals(first.reshape(len(first), -1)), 1)


@pytest.mark.parametrize(
    ("absorb", "powers"), [("left", (1, 0)), ("right", (0, 1)), ("both", (0.5, 0.5))]
)
def test_absorb(s, absorb, powers):
    a = tensor(drawn((3, 2, 4), np.complex128))
    u, values, vh, _ = (x.to_numpy() for x in factorize.svd("aib->cai,bc", a, s, max_rank=3))
    found = factorize.svd("aib->cai,bc", a, s, max_rank=3, absorb=absorb)
    close(found.u, u * values[:, None, None] ** powers[0])
    close(found.s, values)
    close(found.vh, vh * values ** powers[1])


@pytest.mark.parametrize("dtype", DTYPES)
def test_an_operator_pairs_its_legs_as_the_factors_do(s, dtype):
    matrix = drawn((6, 6), dtype) / 4

    def by_legs(x):
        return x.reshape(2, 3, 2, 3).transpose(3, 0, 2, 1)

    for equation in ("BaAb->ab,AB", "BaAb->abc,cAB"):
        close(
            factorize.expm(equation, tensor(by_legs(matrix)), s), by_legs(scipy.linalg.expm(matrix))
        )
    matrix = matrix + matrix.conj().T
    values, vectors, discarded = factorize.eigh(
        "BaAb->acb,cAB", tensor(by_legs(matrix)), s, max_rank=4
    )
    exact = np.array(sorted(np.linalg.eigvalsh(matrix), key=abs, reverse=True))
    close(values, exact[:4])
    close(discarded, np.sum(exact[4:] ** 2))
    columns = vectors.to_numpy().transpose(0, 2, 1).reshape(6, 4)
    close(matrix @ columns, columns * exact[:4])


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
@pytest.mark.parametrize(
    ("options", "rank"),
    [
        ({"max_discarded": 0}, 5),
        ({"max_discarded": 0.9 / 38}, 5),
        ({"max_discarded": 1.1 / 38}, 4),
        ({"max_discarded": 5.1 / 38}, 3),
        ({"max_discarded": 1}, 1),
        ({"max_discarded": 1.1 / 38, "max_rank": 2}, 2),
        ({"max_discarded": 5.1 / 38, "keep_degenerate": True}, 4),
        ({"max_discarded": 5.1 / 38, "keep_degenerate": True, "max_rank": 3}, 1),
    ],
)
def test_max_discarded_is_a_share_of_the_squared_norm(s, options, rank, scale):
    spectrum = np.array([5.0, 2, 2, 2, 1, 0]) * scale
    a = tensor(np.diag(spectrum))
    assert factorize.svd("ab->ac,cb", a, s, **options).s.shape == (rank,)
    assert factorize.eigh("ab->ac,cb", a, s, **options).values.shape == (rank,)
    assert linalg.truncated_svd(a, s, **options).s.shape == (rank,)
    assert linalg.truncated_eigh(a, s, **options).values.shape == (rank,)
    close(
        np.trace(linalg.low_rank(a, s, **options).to_numpy()) / scale, spectrum[:rank].sum() / scale
    )


def test_a_batch_discards_no_more_than_any_of_its_matrices_may(s):
    a = np.stack([np.diag([1, 1e-3, 1e-3]), np.diag([1e-9, 1e-9, 1e-12]), np.zeros((3, 3))], -1)
    assert linalg.truncated_svd(tensor(a), s, max_discarded=1e-4).s.shape == (2, 3)


def test_empty_legs(s):
    u, values, vh, _ = factorize.svd(
        "aib->aic,cb", tensor(np.zeros((2, 0, 3))), s, max_discarded=0.1
    )
    assert (u.shape, values.shape, vh.shape) == ((2, 0, 0), (0,), (0, 3))


def test_labels_may_be_integers_and_words(s):
    a = tensor(drawn((2, 3, 4)))
    found = factorize.qr(([0, 1, "x"], (["bond", "x", 0], [1, "bond"])), a, s)
    close(np.einsum("cxa,bc->abx", *(x.to_numpy() for x in found)), a.to_numpy())


def _truncated(a, s):
    u, _, vh, _ = factorize.svd("aijb->cia,jcb", a, s, max_rank=3, absorb="both")
    return tn.einsum("cia,jcb->aijb", [u, vh], s)


def _projected(a, s):
    values, vectors, _ = factorize.eigh("aijb->aic,cbj", a, s, max_rank=3)
    return tn.einsum("aic,c,bjc->aijb", [vectors, values.cast(a.dtype, s), vectors.conj(s)], s)


@pytest.mark.parametrize(
    "f",
    [
        _truncated,
        _projected,
        lambda a, s: factorize.qr("aijb->jaic,bc", a, s, fix_gauge=True).q,
        lambda a, s: factorize.polar("aijb->cijb,ac", a, s).u,
        lambda a, s: factorize.expm("aijb->ai,bj", a, s),
    ],
)
@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_gradients_and_compiling(s, f, dtype):
    a, direction = drawn((3, 2, 2, 3), dtype), drawn((3, 2, 2, 3), dtype, 1)
    weights = tensor(drawn(f(tensor(a), s).shape, dtype, 2))

    def loss(x, s):
        return f(x, s).mul(weights, s).real(s).reduce_sum(None, s)

    ahead, behind = (s.item(loss(tensor(a + h * direction), s)) for h in (1e-6, -1e-6))
    slope = np.vdot(tn.ad.grad(loss)(tensor(a), s).to_numpy(), direction).real
    assert slope == pytest.approx((ahead - behind) / 2e-6, rel=1e-6)
    if dtype is np.float64:
        close(tn.compile(f)(tensor(a), s), f(tensor(a), s).to_numpy())


def test_vmap(s):
    a = drawn((3, 2, 2, 3, 4))
    expected = [_truncated(tensor(a[..., at]), s).to_numpy() for at in range(4)]
    close(tn.vmap(_truncated)(tensor(a), s), np.stack(expected, -1))


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("aib", "must label each leg"),
        ("aib->aib", "must label each leg"),
        ("a...->ac,c...", "must label each leg"),
        (None, "must label each leg"),
        (((0, 1.5), ((0, 2), (2, 1.5))), "must label each leg"),
        ("aab->ac,cb", "'a' is on two legs of the tensor"),
        ("aib->aic,cib", "'i' is in both factors"),
        ("aib->ac,cb", "'i' is in neither factor"),
        ("aib->ai,b", "share one new label"),
        ("aib->aic,db", r"\['c'\] and \['d'\]"),
        ("ab->ac,cb", r"shape \(2, 3, 4\), but 2 labels"),
    ],
)
def test_bad_equations(s, equation, message):
    for split in (factorize.svd, factorize.eigh, factorize.qr, factorize.polar):
        with pytest.raises(tn.ValidationError, match=f"^{split.__name__}: .*{message}"):
            split(equation, tensor(drawn((2, 3, 4))), s)


def test_bad_arguments(s):
    a = tensor(drawn((2, 3, 3, 2)))
    for split in (factorize.eigh, factorize.expm):
        with pytest.raises(tn.ShapeMismatchError, match=r"\['a', 'b'\] pair with \['A', 'B'\]"):
            split("abAB->abc,cAB", a, s)
    for options in ({"absorb": "up"}, {"max_discarded": 2}, {"max_discarded": -1}):
        with pytest.raises(tn.InvalidArgumentError, match=f"^svd: {next(iter(options))}"):
            factorize.svd("abAB->abc,cAB", a, s, **options)
    with pytest.raises(tn.SessionError, match=r"^svd: .*max_rank alone"):
        tn.compile(lambda x, s: factorize.svd("abAB->abc,cAB", x, s, max_discarded=0.1))(a, s)
    for name in factorize.__all__:
        for arguments in ((a.cast(tn.int32, s), s), (a.to_numpy(), s), (a, None)):
            with pytest.raises(tn.TenferroError, match=f"^{name}: "):
                getattr(factorize, name)("abBA->abc,cAB", *arguments)


def test_eager_tensors_keep_their_history(s):
    a = drawn((3, 2, 4))
    x = tn.EagerTensor(tensor(a), s, requires_grad=True)
    factorize.svd("aib->aic,cb", x, max_rank=1).s.reduce_sum(None).backward()
    u, _, vh = np.linalg.svd(a.reshape(6, 4))
    close(x.grad.value, np.outer(u[:, 0], vh[0]).reshape(a.shape))
    q, r = factorize.qr(((0, 1, 2), ((0, 1, 3), (3, 2))), x)
    close(tn.einsum("aic,cb->aib", [q, r]).value, a)
