"""The example, and the programs that the type checkers accept, against NumPy."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import scipy.special

import named_attention
import tenferro as tn
from named.names import check, draw, label

n = SimpleNamespace(**runpy.run_path(Path(__file__).parents[1] / "typing" / "accept_named.py"))


def test_the_attention_block_learns_what_no_single_token_tells():
    with tn.CpuBackend(kernels="numpy").session() as s:
        assert named_attention.train(300, s) > 0.95


def test_attention(s):
    x, bias, w = draw(2, 3, 4), draw(3, 3), draw(4, 4, 2, 5)
    q, k, v = np.einsum("bse,nehd->nbhsd", x, w[:3])
    heads = scipy.special.softmax(q @ k.mT + bias, 3) @ v
    order = n.Batch, n.Seq, n.Embed
    weights = [label(each, n.Embed, n.Head, n.Dim) for each in w]
    found = n.attention(label(x, *order), weights, label(bias, n.Seq, n.Key), s)
    check(found, order, x + np.einsum("bhsd,ehd->bse", heads, w[3]), s)


def test_an_environment_grows(s):
    env, ket, w = draw(3, 3, 3), draw(3, 3, 3, seed=1) + 1j, draw(3, 3, 3, 3)
    found = n.grow(
        label(env + 0j, n.L, n.Wl, n.Lb),
        label(ket, n.L, n.P, n.R),
        label(w + 0j, n.Wl, n.P, n.Pb, n.Wr),
        s,
    )
    check(found, (n.L, n.Wl, n.Lb), np.einsum("lwm,lpr,wpqv,mqt->rvt", env, ket, w, ket.conj()), s)
