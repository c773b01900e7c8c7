"""The examples, the two published checkpoints included."""

import functools
import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tenferro as tn
from tenferro import TypedTensor

EXAMPLES = Path(__file__).parents[2] / "examples"

# Each token and logit below was recorded from transformers, in float32.
GPT2_TEXT = "The matrix is stored column by column, so"
GPT2_PROMPT = [464, 17593, 318, 8574, 5721, 416, 5721, 11, 523]
GPT2_TOP = {326: -54.9341, 340: -55.5350, 262: -55.7500}
GPT2_GREEDY = [326, 262, 17593, 318, 8574, 5721, 416, 5721, 11, 523, 326, 262]

LLAMA_TEXT = "What is a matrix?"
LLAMA_PROMPT = [
    *(1, 9690, 198, 2683, 359, 253, 5356, 5646, 11173, 3365, 3511, 308, 34519, 28, 7018, 411, 407),
    *(19712, 8182, 2, 198, 1, 4093, 198, 1780, 314, 253, 6736, 47, 2, 198, 1, 520, 9531, 198),
]
LLAMA_TOP = {49: 36.0380, 788: 33.1032, 57: 31.5894}
LLAMA_GREEDY = [
    *(49, 6736, 314, 253, 18896, 5079, 282, 2966, 28, 7349),
    *(28, 355, 8208, 28, 837, 971, 4505, 284, 4556, 314),
]


def example(name):
    pytest.importorskip("huggingface_hub")
    pytest.importorskip("tokenizers")
    return __import__(name)


@functools.cache
def checkpoint(name):
    repository = example(name).REPOSITORY
    try:
        return example("decoding").Checkpoint(repository)
    except OSError as error:
        pytest.skip(f"cannot get {repository} from the Hugging Face hub: {error}")


def run(name, *arguments):
    command = [sys.executable, EXAMPLES / f"{name}.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def tokens(ids):
    return TypedTensor.from_list(ids, tn.int64)


def check_model(model, prompt, top, greedy, s):
    logits = model(tokens(prompt), (), s)[0].to_numpy()
    best = np.argsort(-logits)[:3]
    assert best.tolist() == list(top)
    np.testing.assert_allclose(logits[best], list(top.values()), rtol=0, atol=5e-4)
    assert list(example("decoding").generate(model, prompt, len(greedy), s)) == greedy


def test_the_tour_finds_the_exact_energy():
    result = run("tour")
    assert result.returncode == 0, result.stderr
    assert "Energy -4.2580352072" in result.stdout


class Counter:
    """A model that follows each token with the next integer."""

    context, end_token = 5, 9

    def __call__(self, ids, cache, s):
        return tn.arange(0, 10, 1, tn.int64, s).eq(ids.get(-1) + 1, s).cast(tn.float32, s), cache


def test_generation_stops_at_the_limit_the_end_token_and_a_full_context(s):
    decoding = example("decoding")
    for prompt, limit, expected in (([0], 2, [1, 2]), ([6], 9, [7, 8]), ([0, 0, 0], 9, [1, 2])):
        assert list(decoding.generate(Counter(), prompt, limit, s)) == expected
    for length in (0, 5):
        with pytest.raises(decoding.PromptError, match=f"has {length} tokens.* 1 to 4"):
            list(decoding.generate(Counter(), [0] * length, 1, s))


def test_an_empty_prompt_is_refused_before_any_download():
    example("llama")
    result = run("llama", "")
    assert result.returncode == 2
    assert "the prompt is empty" in result.stderr


@pytest.mark.models
def test_distilgpt2_reproduces_the_reference(s):
    model = example("gpt2").Gpt2(checkpoint("gpt2"), s)
    check_model(model, GPT2_PROMPT, GPT2_TOP, GPT2_GREEDY, s)


@pytest.mark.models
def test_smollm2_reproduces_the_reference(s):
    llama, files = example("llama"), checkpoint("llama")
    assert files.tokenizer.encode(llama.CHAT.format(LLAMA_TEXT)).ids == LLAMA_PROMPT
    check_model(llama.Llama(files, s), LLAMA_PROMPT, LLAMA_TOP, LLAMA_GREEDY, s)


@pytest.mark.models
@pytest.mark.parametrize("name", ["gpt2", "llama"])
def test_text_arrives_in_whole_characters(name):
    files, text = checkpoint(name), "A tensor, 張量 or 🧊, is stored"
    ids = files.tokenizer.encode(text + "<|endoftext|>").ids
    pieces = list(files.text_of(ids))
    assert "".join(pieces) == text
    assert 5 < len(pieces) < len(ids)


@pytest.mark.models
def test_the_command_line():
    checkpoint("gpt2")
    assert run("gpt2", GPT2_TEXT, "--tokens", "5").stdout == " that the matrix is stored\n"
    refused = run("gpt2", " word" * 1024)
    assert refused.returncode == 2
    assert "1024 tokens, but the model takes 1 to 1023" in refused.stderr


@pytest.mark.models
def test_smollm2_matches_transformers_live():
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    llama, files = example("llama"), checkpoint("llama")
    prompt = files.tokenizer.encode(llama.CHAT.format("Name three rivers in Europe.")).ids
    peer = transformers.AutoModelForCausalLM.from_pretrained(llama.REPOSITORY, dtype=torch.float32)
    with torch.inference_mode():
        text = peer.generate(torch.tensor([prompt]), max_new_tokens=12, do_sample=False)
        logits = peer(torch.tensor([prompt])).logits[0].numpy()
    with tn.CpuBackend().session() as s:
        model, cache = llama.Llama(files, s), ()
        ours = list(example("decoding").generate(model, prompt, 12, s))
        assert ours == text[0, len(prompt) :].tolist()
        words = transformers.AutoTokenizer.from_pretrained(llama.REPOSITORY)
        assert "".join(files.text_of(ours)) == words.decode(ours, skip_special_tokens=True)
        # Several tokens onto a cache that is not empty, which generation never does.
        for start, stop in itertools.pairwise((0, 20, 21, len(prompt))):
            found, cache = model(tokens(prompt[start:stop]), cache, s)
            np.testing.assert_allclose(found.to_numpy(), logits[stop - 1], rtol=0, atol=5e-4)
