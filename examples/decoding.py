"""What the language model examples share: weights, attention with a cache, and greedy decoding.

Activations are `[feature, token]`, so each token's features are contiguous. A row-major checkpoint
matrix is then already what BLAS wants, and no weight is rearranged.
"""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError
from tokenizers import Tokenizer

import tenferro as tn
from devices import parser_with_device
from tenferro import BackendSession, DotGeneralConfig, TypedTensor, bool_, float32, int64

Floats: TypeAlias = TypedTensor[float32]

FIRST_AXES = DotGeneralConfig((0,), (0,))
KEYS_BY_QUERIES = DotGeneralConfig((0,), (0,), (1,), (2,))
VALUES_BY_WEIGHTS = DotGeneralConfig((2,), (0,), (1,), (3,))


def weights_of(repository: str) -> str:
    """The one file of weights, or else the index of their shards, once those are beside it."""
    try:
        return hf_hub_download(repository, "model.safetensors")
    except EntryNotFoundError:
        index = hf_hub_download(repository, "model.safetensors.index.json")
    for shard in set(json.loads(Path(index).read_bytes())["weight_map"].values()):
        hf_hub_download(repository, shard)
    return index


class Checkpoint:
    """A model's files, downloaded from the Hugging Face hub unless they are cached."""

    def __init__(self, repository: str) -> None:
        config = Path(hf_hub_download(repository, "config.json"))
        self.config: dict[str, Any] = json.loads(config.read_bytes())
        loaded: Any = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
        # From tokenizers 1.0 only a compiled one encodes. transformers requires an older version.
        self.tokenizer = loaded.compile() if hasattr(loaded, "compile") else loaded
        self.tensors = tn.io.load(weights_of(repository))

    def text_of(self, tokens: Iterable[int]) -> Iterator[str]:
        """Text as tokens arrive. They stand for bytes, so a character can span several."""
        held: list[int] = []
        for token in tokens:
            held.append(token)
            if not (text := self.tokenizer.decode(held)).endswith("\N{REPLACEMENT CHARACTER}"):
                held.clear()
                yield text
        yield self.tokenizer.decode(held)

    def weight(self, name: str, s: BackendSession, *, transposed: bool = False) -> Floats:
        """A tensor on the session's device, as float32."""
        stored = s.upload(self.tensors[name])
        view = stored.transpose((1, 0), s) if transposed else stored
        return view.as_typed(float32) if view.dtype is float32 else view.cast(float32, s)


class Memory(NamedTuple):
    """One layer's keys and values for the tokens so far, each `[channel, head, token]`."""

    keys: Floats
    values: Floats


Cache: TypeAlias = Sequence[Memory]


class Model(Protocol):
    """A decoder-only transformer."""

    context: int
    end_token: int

    def __call__(
        self, tokens: TypedTensor[int64], cache: Cache, s: BackendSession
    ) -> tuple[Floats, Cache]:
        """The logits of what follows `tokens`, and the cache with them added. It starts as `()`."""
        ...


class PromptError(ValueError):
    """The model cannot continue this prompt."""


def cached_tokens(cache: Cache) -> int:
    """How many tokens the model has seen."""
    return cache[0].keys.shape[2] if cache else 0


def project(weight: Floats, x: Floats, s: BackendSession) -> Floats:
    """`[in, out]` applied to `[in, token]`."""
    return weight.dot_general(x, FIRST_AXES, s)


def last_token(x: Floats, s: BackendSession) -> Floats:
    """The last column of `[feature, token]`, as a vector."""
    return x.slice((0, x.shape[1] - 1), x.shape, s).reshape((-1,), s)


def causal_mask(seen: int, new: int, s: BackendSession) -> TypedTensor[bool_] | None:
    """Which keys each new token may attend to, as `[key, 1, token, 1]`. A lone one sees all."""
    if new == 1:
        return None
    keys = tn.arange(0, seen + new, 1, int64, s).reshape((-1, 1, 1, 1), s)
    return keys.le(tn.arange(seen, seen + new, 1, int64, s).reshape((-1, 1), s), s)


def attend(
    queries: Floats,
    new: Memory,
    past: Memory | None,
    mask: TypedTensor[bool_] | None,
    s: BackendSession,
) -> tuple[Floats, Memory]:
    """Attention as `[feature, token]`, and the longer memory. Query heads may share a key head."""
    channels, heads, tokens = new.keys.shape
    keys, values = new
    if past is not None:
        keys = tn.concatenate((past.keys, keys), 2, s)
        values = tn.concatenate((past.values, values), 2, s)
    grouped = queries.mul(channels**-0.5, s).reshape((channels, -1, heads, tokens), s)
    scores = keys.dot_general(grouped, KEYS_BY_QUERIES, s)  # [key, group, token, head]
    weights = scores.softmax(0, s) if mask is None else scores.masked_softmax(mask, 0, s)
    mixed = values.dot_general(weights, VALUES_BY_WEIGHTS, s)  # [channel, group, token, head]
    return mixed.transpose((0, 1, 3, 2), s).reshape((-1, tokens), s), Memory(keys, values)


def generate(model: Model, prompt: Sequence[int], limit: int, s: BackendSession) -> Iterator[int]:
    """The likeliest next token, again and again, until the end token or a full context."""
    if not 0 < len(prompt) < model.context:
        raise PromptError(
            f"the prompt has {len(prompt)} tokens, but the model takes 1 to {model.context - 1}"
        )
    tokens = s.upload(TypedTensor.from_list(prompt, int64))
    cache: Cache = ()
    for _ in range(min(limit, model.context - len(prompt))):
        logits, cache = model(tokens, cache, s)
        tokens = logits.argmax(0, s, keepdims=True)
        if (token := s.item(tokens)) == model.end_token:
            return
        yield token


def run(
    repository: str, build: Callable[[Checkpoint, BackendSession], Model], template: str = "{}"
) -> None:
    """The command line: stream the model's continuation of a prompt put into `template`."""
    parser = parser_with_device(f"Generate text with {repository}.")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=64, help="the most to generate (default 64)")
    arguments = parser.parse_args()
    if not arguments.prompt:
        parser.error("the prompt is empty")
    if arguments.tokens < 1:
        parser.error("--tokens must be 1 or more")
    try:
        checkpoint = Checkpoint(repository)
    except OSError as error:
        sys.exit(f"cannot get {repository} from the Hugging Face hub: {error}")
    prompt = checkpoint.tokenizer.encode(template.format(arguments.prompt)).ids
    with arguments.backend.session() as s:
        try:
            tokens = generate(build(checkpoint, s), prompt, arguments.tokens, s)
            for text in checkpoint.text_of(tokens):
                print(text, end="", flush=True)
        except PromptError as error:
            parser.error(str(error))
    print()
