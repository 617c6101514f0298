"""The binary writes the tokens that Transformers does, on one rank or with the model split over two."""

import re

import pytest
import sacrebleu
import torch
from transformers import AutoTokenizer

from support import reference
from support.devices import CPU, CUDA, CUDA_BF16, cases
from support.runner import ckpt_train, error_line, parse_jsonl, setting, write_jsonl
from support.tiny_models import FAMILIES, FUSED_MODELS, TINY_MODELS, tiny_run

PROMPTS = [
    "Translate to German: The ferry leaves at seven, unless the fog holds it in the harbour.",
    "Why",
    "Zoë paid €12.50 for two crêpes. What did one crêpe cost?",
    "The kettle boiled again and nobody came. " * 6 + "So",
]
NEW_TOKENS = 12


@torch.no_grad()
def expected_ids(model, prompt, beams):
    ids = torch.tensor([prompt])
    options = {"max_new_tokens": NEW_TOKENS, "num_beams": beams, "do_sample": False}
    if reference.has_long_rope(model):
        options["use_cache"] = False  # Its cache does not survive the change of frequencies.
    output = model.generate(ids, attention_mask=torch.ones_like(ids), **options)[0].tolist()
    return output[1 if model.config.is_encoder_decoder else len(prompt) :]


def generate(folder, model, *args, **options):
    prompts = folder / "prompts.txt"
    # As an editor on Windows may leave it.
    prompts.write_text("\ufeff" + " \r\n\r\n".join(PROMPTS))
    arguments = ["--model", model, "--input", prompts, "--max-new-tokens", NEW_TOKENS]
    return ckpt_train("generate", *arguments, *setting("train.device=cpu", "train.threads=1"), *args, **options)


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("name", ["google/flan-t5-small", "distilbert/distilgpt2"])
def test_real_models(tmp_path, name, beams):
    model, tokenizer = reference.load(name), AutoTokenizer.from_pretrained(name)
    outputs = [expected_ids(model, tokenizer(prompt).input_ids, beams) for prompt in PROMPTS]
    expected = [
        {
            "prompt": prompt,
            "output": tokenizer.decode(ids, skip_special_tokens=True),
            "output_ids": ids,
            "finish": "end" if ids[-1] == tokenizer.eos_token_id else "length",
        }
        for prompt, ids in zip(PROMPTS, outputs, strict=True)
    ]
    assert parse_jsonl(generate(tmp_path, name, "--num-beams", beams).stdout) == expected
    too_little_for_all_weights = setting(f"memory.budget={4 * model.num_parameters()}B")
    split = generate(tmp_path, name, "--num-beams", beams, "--nproc", 2, *too_little_for_all_weights)
    assert "split over 2" in split.stderr
    assert parse_jsonl(split.stdout) == expected


def test_sampling_follows_the_seed_and_not_the_ranks(tmp_path):
    def sampled(*args):
        return generate(tmp_path, "distilbert/distilgpt2", "--top-p", 0.9, "--batch-size", 1, *args).stdout

    assert sampled() == sampled("--nproc", 3) != sampled("--seed", 1)


def test_too_small_a_budget(tmp_path):
    result = generate(tmp_path, "distilbert/distilgpt2", *setting("memory.budget=10MB"), expect=3)
    assert "memory.budget=" in error_line(result)


def evaluating_run(folder, model, device, beams):
    """With no tokenizer, predictions are ids. Returns the run and its prompts."""
    folder.mkdir(exist_ok=True)
    tiny = TINY_MODELS[model]
    prompts = [row["input_ids"][:150] for row in tiny.rows(5, seed=2)]
    rows = [
        {"input_ids": prompt, "labels": [9, 8]}
        if tiny.has_encoder
        else {"input_ids": [*prompt, 9, 8], "labels": [-100] * len(prompt) + [9, 8]}
        for prompt in prompts
    ]
    settings = {
        "data.eval": write_jsonl(folder / "eval.jsonl", rows),
        "data.max_target_length" if tiny.has_encoder else "data.max_length": 205,
        "eval.metrics": ["exact_match", "rouge", "bleu"],
        "eval.num_beams": beams,
        "eval.max_new_tokens": NEW_TOKENS,
        "train.steps": 3,
    }
    return tiny_run(folder, model, device, settings), prompts


def predictions(run, name="step-000003"):
    return parse_jsonl((run.output / f"predictions/{name}.jsonl").read_text())


def ids_of(lines):
    return [[int(word) for word in line["output"].split()] for line in lines]


@pytest.mark.parametrize(("device", "model"), cases([CPU], *FAMILIES, "qwen2", "m2m100") + cases([CUDA], "t5"))
def test_every_family_during_training(tmp_path, device, model):
    run, prompts = evaluating_run(tmp_path, model, device, beams=2)
    run.train()
    trained, lines = reference.load(run.model), predictions(run)
    assert ids_of(lines) == [expected_ids(trained, prompt, 2) for prompt in prompts]
    bleu = sacrebleu.corpus_bleu([line["output"] for line in lines], [[line["reference"] for line in lines]])
    assert run.evaluations()[-1]["eval_bleu"] == pytest.approx(bleu.score)
    assert run.evaluate("--model", run.model).keys() == run.evaluations()[-1].keys() - {"step"}
    assert predictions(run, "eval") == lines


@pytest.mark.parametrize(("device", "model"), cases([CUDA_BF16], *FUSED_MODELS))
def test_bf16_takes_a_best_token_within_its_rounding(tmp_path, device, model):
    run, prompts = evaluating_run(tmp_path, model, device, beams=1)
    run.train()
    trained = reference.load(run.model)
    for prompt, output in zip(prompts, ids_of(predictions(run)), strict=True):
        if TINY_MODELS[model].has_encoder:
            decoded = [trained.config.decoder_start_token_id, *output[:-1]]
            logits = trained(torch.tensor([prompt]), decoder_input_ids=torch.tensor([decoded])).logits[0]
        else:
            logits = trained(torch.tensor([prompt + output[:-1]])).logits[0, len(prompt) - 1 :]
        shortfall = logits.max(1).values - logits[range(len(output)), output]
        if len(output) == NEW_TOKENS and trained.generation_config.forced_eos_token_id is not None:
            assert output[-1] == trained.generation_config.forced_eos_token_id
            shortfall = shortfall[:-1]
        assert shortfall.max() < 0.2 * logits.std()


@pytest.mark.parametrize("model", ["flan", "llama3", "t5gemma", "gemma4"])
def test_ranks_gather_once_or_split_the_model(tmp_path, model):
    alone, gathered, split = (evaluating_run(tmp_path / name, model, CPU, beams=2)[0] for name in "abc")
    scattered = setting("memory.keep_gathered=false", "memory.offload=none")
    alone.train()
    gathered.train_on(2, *scattered)
    refusal = error_line(split.train("--nproc", 3, *scattered, *setting("memory.budget=1KB"), expect=3))
    smallest = setting(re.search(r"memory.budget=\w+", refusal)[0])
    assert split.plan("--nproc", 3, *scattered, *smallest)["splits_generation"]
    split.train_on(3, *scattered, *smallest)
    for run in (gathered, split):
        assert run.evaluations() == alone.evaluations()
        assert predictions(run) == predictions(alone)
