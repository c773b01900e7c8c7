"""distilgpt2 from examples/gpt2.py, beside transformers. Both compute the last logits only."""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import tenferro as tn

from .report import Result, print_header, print_row, print_table
from .timing import OURS, Contender, Peer, medians, timed

sys.path.append(str(Path(__file__).parent.parent / "examples"))
import decoding
import gpt2

PEER = "PyTorch"
PROMPT = np.random.default_rng(0).integers(50257, size=256)
NEW_TOKENS = 8
PROMPT_ROW, TOKEN_ROW, MEMORY_ROW = "prompt of 256 tokens", "each further token", "peak memory"


class Ours:
    def __init__(self, backend):
        self.s = backend.session()
        self.model = gpt2.Gpt2(decoding.Checkpoint(gpt2.REPOSITORY), self.s)
        self.tokens = self.s.upload(tn.TypedTensor.from_numpy(PROMPT))

    def read_prompt(self):
        self.state = self.model(self.tokens, (), self.s)
        return self.s.download(self.state[0]).to_numpy()

    def generate(self):
        (logits, cache), tokens = self.state, []
        for _ in range(NEW_TOKENS):
            token = logits.argmax(0, self.s, keepdims=True)
            tokens.append(self.s.item(token))
            logits, cache = self.model(token, cache, self.s)
        self.s.synchronize()
        return tokens


class Transformers:
    def __init__(self):
        # Imported here, so that they do not count toward our own peak memory.
        import torch
        import transformers

        transformers.logging.disable_progress_bar()
        transformers.logging.set_verbosity_error()
        model = transformers.GPT2LMHeadModel.from_pretrained(gpt2.REPOSITORY, dtype=torch.float32)
        self.model = torch.inference_mode()(model.eval())
        self.tokens = torch.tensor(PROMPT)[None]

    def read_prompt(self):
        self.state = self.model(self.tokens, use_cache=True, logits_to_keep=1)
        return self.state.logits[0, 0].numpy()

    def generate(self):
        logits, cache, tokens = self.state.logits, self.state.past_key_values, []
        for _ in range(NEW_TOKENS):
            token = logits.argmax(-1)
            tokens.append(token.item())
            logits = self.model(token, cache, use_cache=True).logits
        cache.crop(-NEW_TOKENS)
        return tokens


def _timings(options):
    runners = {OURS: Ours(options.backend), PEER: Transformers()}
    first_prompt, logits = timed(Contender(runners[OURS].read_prompt))
    first_tokens, tokens = timed(Contender(runners[OURS].generate))
    np.testing.assert_allclose(logits, runners[PEER].read_prompt(), atol=2e-3)
    np.testing.assert_equal(tokens, runners[PEER].generate())
    effort = options.effort._replace(seconds_per_turn=10 * options.effort.seconds_per_turn)
    for name, job, first, count in (
        (PROMPT_ROW, "read_prompt", first_prompt, 1),
        (TOKEN_ROW, "generate", first_tokens, NEW_TOKENS),
    ):
        if options.only in name:
            contenders = {
                OURS: Contender(getattr(runners[OURS], job)),
                PEER: Peer(getattr(runners[PEER], job)),
            }
            seconds = medians(contenders, effort, (PEER,))
            yield Result(
                name, {key: total / count for key, total in seconds.items()}, first / count
            )


def _peak_bytes(library):
    runner = Ours(tn.CpuBackend()) if library == OURS else Transformers()
    runner.read_prompt()
    runner.generate()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def _print_memory():
    # A process started directly would inherit this one's peak; the fork server's children do not.
    context = multiprocessing.get_context("forkserver")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        sizes = list(pool.map(_peak_bytes, (OURS, PEER)))
    checkpoint = Path(decoding.hf_hub_download(gpt2.REPOSITORY, "model.safetensors")).stat().st_size
    print_header("distilgpt2, memory", "Case", OURS, PEER, "Checkpoint", "Ratio")
    megabytes = [f"{size / 1e6:.0f} MB" for size in (*sizes, checkpoint)]
    print_row(MEMORY_ROW, *megabytes, f"{sizes[0] / checkpoint:.2f}")
    print("\nThe whole process on the default CPU backend, against the size of the checkpoint.")


def run(options):
    if options.only in PROMPT_ROW or options.only in TOKEN_ROW:
        print_table("distilgpt2, float32", _timings(options), (PEER,), (PEER,))
    if options.only in MEMORY_ROW:
        _print_memory()
