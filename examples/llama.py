"""Ask SmolLM2, a small Llama: python examples/llama.py "What is a tensor?"."""

import tenferro as tn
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
from tenferro import BackendSession, TypedTensor, bool_, float32, int64

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
# What the model was tuned on: its chat template, with its default system message.
CHAT = (
    "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face"
    "<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
)


class Rotation:
    """Rotary positions: channels `i` and `i + half` of a head turn together, as a point."""

    def __init__(self, frequencies: Floats, seen: int, new: int, s: BackendSession) -> None:
        angles = frequencies.mul(tn.arange(seen, seen + new, 1, float32, s), s)
        sin = angles.sin(s)
        self.cos = angles.cos(s)  # [channel, 1, 1, token]
        self.sin = tn.concatenate((sin.neg(s), sin), 1, s)

    def __call__(self, x: Floats, s: BackendSession) -> Floats:
        """Turn `[channel, head, token]`."""
        pairs = x.reshape((-1, 2, *x.shape[1:]), s)
        turned = pairs.mul(self.cos, s).add(pairs.reverse(1, s).mul(self.sin, s), s)
        return turned.reshape(x.shape, s)


class Block:
    """Attention, then a gated perceptron, each added to its input."""

    def __init__(self, checkpoint: Checkpoint, name: str, s: BackendSession) -> None:
        def matrix(*parts: str) -> Floats:
            # Stored as [out, in]. Maps of the same input are joined, to be one product.
            each = [checkpoint.weight(f"{name}.{p}_proj.weight", s, transposed=True) for p in parts]
            return tn.concatenate(each, 1, s)

        self.heads: int = checkpoint.config["num_attention_heads"]
        self.key_heads: int = checkpoint.config["num_key_value_heads"]
        self.eps: float = checkpoint.config["rms_norm_eps"]
        self.attention_scale = checkpoint.weight(f"{name}.input_layernorm.weight", s)
        self.qkv = matrix("self_attn.q", "self_attn.k", "self_attn.v")
        self.output = matrix("self_attn.o")
        self.mlp_scale = checkpoint.weight(f"{name}.post_attention_layernorm.weight", s)
        self.gate_and_up = matrix("mlp.gate", "mlp.up")
        self.down = matrix("mlp.down")

    def __call__(
        self,
        x: Floats,
        rotate: Rotation,
        past: Memory | None,
        mask: TypedTensor[bool_] | None,
        s: BackendSession,
    ) -> tuple[Floats, Memory]:
        """The new activations, and this layer's memory."""
        qkv = project(self.qkv, x.rms_norm(0, self.attention_scale, None, self.eps, s), s)
        heads = qkv.reshape((-1, self.heads + 2 * self.key_heads, x.shape[1]), s)
        turning, values = heads.split((self.heads + self.key_heads, self.key_heads), 1, s)
        queries, keys = rotate(turning, s).split((self.heads, self.key_heads), 1, s)
        mixed, memory = attend(queries, Memory(keys, values), past, mask, s)
        x = x.add(project(self.output, mixed, s), s)
        hidden = project(self.gate_and_up, x.rms_norm(0, self.mlp_scale, None, self.eps, s), s)
        gate, up = hidden.split(2, 0, s)
        return x.add(project(self.down, gate.silu(s).mul(up, s), s), s), memory


class Llama:
    """A Llama with tied embeddings, with its weights on the session's device as float32."""

    def __init__(self, checkpoint: Checkpoint, s: BackendSession) -> None:
        config = checkpoint.config
        self.context: int = config["max_position_embeddings"]
        self.end_token: int = config["eos_token_id"]
        self.eps: float = config["rms_norm_eps"]
        self.words = checkpoint.weight("model.embed_tokens.weight", s, transposed=True)
        layers = range(config["num_hidden_layers"])
        self.blocks = [Block(checkpoint, f"model.layers.{i}", s) for i in layers]
        self.scale = checkpoint.weight("model.norm.weight", s)
        half = config["hidden_size"] // config["num_attention_heads"] // 2
        rates = [config["rope_theta"] ** (-i / half) for i in range(half)]
        self.frequencies = s.upload(TypedTensor.from_vec_col_major((half, 1, 1, 1), rates, float32))

    def __call__(
        self, tokens: TypedTensor[int64], cache: Cache, s: BackendSession
    ) -> tuple[Floats, Cache]:
        """The logits of what follows `tokens`, and the cache with them added."""
        seen = cached_tokens(cache)
        rotate = Rotation(self.frequencies, seen, tokens.size, s)
        mask = causal_mask(seen, tokens.size, s)
        x = self.words.take(tokens, 1, s)
        memories = []
        for layer, block in enumerate(self.blocks):
            x, memory = block(x, rotate, cache[layer] if cache else None, mask, s)
            memories.append(memory)
        last = last_token(x, s).rms_norm(0, self.scale, None, self.eps, s)
        return project(self.words, last, s), memories


if __name__ == "__main__":
    run(REPOSITORY, Llama, CHAT)
