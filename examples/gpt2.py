"""Continue a text with distilgpt2: python examples/gpt2.py "The matrix is stored"."""

from decoding import (
    Cache,
    Checkpoint,
    Floats,
    Memory,
    attend,
    cached_tokens,
    causal_mask,
    last_token,
    project,
    run,
)
from tenferro import BackendSession, TypedTensor, bool_, int64

REPOSITORY = "distilbert/distilgpt2"


class Linear:
    """An affine map. GPT-2 stores the matrix as `[in, out]`."""

    def __init__(self, checkpoint: Checkpoint, name: str, s: BackendSession) -> None:
        self.weight = checkpoint.weight(f"{name}.weight", s)
        self.bias = checkpoint.weight(f"{name}.bias", s).reshape((-1, 1), s)

    def __call__(self, x: Floats, s: BackendSession) -> Floats:
        """Map each token of `[feature, token]`."""
        return project(self.weight, x, s).add(self.bias, s)


class LayerNorm:
    """Normalisation with a learned scale and shift."""

    def __init__(self, checkpoint: Checkpoint, name: str, s: BackendSession) -> None:
        self.weight = checkpoint.weight(f"{name}.weight", s)
        self.bias = checkpoint.weight(f"{name}.bias", s)
        self.eps: float = checkpoint.config["layer_norm_epsilon"]

    def __call__(self, x: Floats, s: BackendSession) -> Floats:
        """Normalise the features of each token."""
        return x.layer_norm(0, self.weight, self.bias, self.eps, s)


class Block:
    """Attention, then a two-layer perceptron, each added to its input."""

    def __init__(self, checkpoint: Checkpoint, name: str, s: BackendSession) -> None:
        self.heads: int = checkpoint.config["n_head"]
        self.attention_norm = LayerNorm(checkpoint, f"{name}.ln_1", s)
        self.qkv = Linear(checkpoint, f"{name}.attn.c_attn", s)
        self.output = Linear(checkpoint, f"{name}.attn.c_proj", s)
        self.mlp_norm = LayerNorm(checkpoint, f"{name}.ln_2", s)
        self.up = Linear(checkpoint, f"{name}.mlp.c_fc", s)
        self.down = Linear(checkpoint, f"{name}.mlp.c_proj", s)

    def __call__(
        self, x: Floats, past: Memory | None, mask: TypedTensor[bool_] | None, s: BackendSession
    ) -> tuple[Floats, Memory]:
        """The new activations, and this layer's memory."""
        qkv = self.qkv(self.attention_norm(x, s), s).reshape((-1, 3 * self.heads, x.shape[1]), s)
        queries, keys, values = qkv.split(3, 1, s)
        mixed, memory = attend(queries, Memory(keys, values), past, mask, s)
        x = x.add(self.output(mixed, s), s)
        return x.add(self.down(self.up(self.mlp_norm(x, s), s).gelu_tanh(s), s), s), memory


class Gpt2:
    """GPT-2, with its weights on the session's device."""

    def __init__(self, checkpoint: Checkpoint, s: BackendSession) -> None:
        config = checkpoint.config
        self.context: int = config["n_positions"]
        self.end_token: int = config["eos_token_id"]
        self.words = checkpoint.weight("transformer.wte.weight", s, transposed=True)
        self.places = checkpoint.weight("transformer.wpe.weight", s, transposed=True)
        self.blocks = [Block(checkpoint, f"transformer.h.{i}", s) for i in range(config["n_layer"])]
        self.norm = LayerNorm(checkpoint, "transformer.ln_f", s)

    def __call__(
        self, tokens: TypedTensor[int64], cache: Cache, s: BackendSession
    ) -> tuple[Floats, Cache]:
        """The logits of what follows `tokens`, and the cache with them added."""
        seen = cached_tokens(cache)
        places = self.places.slice((0, seen), (self.places.shape[0], seen + tokens.size), s)
        x = self.words.take(tokens, 1, s).add(places, s)
        mask = causal_mask(seen, tokens.size, s)
        memories = []
        for layer, block in enumerate(self.blocks):
            x, memory = block(x, cache[layer] if cache else None, mask, s)
            memories.append(memory)
        return project(self.words, self.norm(last_token(x, s), s), s), memories


if __name__ == "__main__":
    run(REPOSITORY, Gpt2)
