"""The search and its settings, against Transformers' `generate` on a toy model."""

import json
import random
from collections import Counter

import pytest
import torch
from transformers import RepetitionPenaltyLogitsProcessor, TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from support.drivers import drive
from support.runner import error_line
from support.toy_model import END_TOKENS, START_TOKEN, VOCABULARY, ToyModel, make_table

TABLE = make_table(0)
PROMPTS = [[9], [4, 7, 4, 7, 4], [0, 6, 20], [30, 1, 3, 3, 6, 0, 7]]
OPTIONS = {
    "eos_token_id": [None, END_TOKENS[0], END_TOKENS[:2], END_TOKENS, END_TOKENS],
    "max_new_tokens": [None, None, 1, 6, 15],
    "max_length": [None, 8, 14],
    "min_new_tokens": [None, None, None, 0, 4],
    "min_length": [None, None, 7],
    "length_penalty": [None, -1.0, 0.0, 0.6, 2.0],
    "early_stopping": [False, True, "never"],
    "repetition_penalty": [None, None, 0.6, 1.3, 4.0],
    "no_repeat_ngram_size": [None, None, 1, 2, 3],
}


def request(config, prompts=PROMPTS, table=TABLE, **fields):
    return {"config": config, "table": table.tolist(), "prompts": prompts, "indices": [*range(len(prompts))]} | fields


def search(*args, **fields):
    return json.loads(drive("generate", request(*args, **fields)).stdout)


def outputs(*args, **fields):
    return search(*args, **fields)["outputs"]


@pytest.mark.filterwarnings("ignore:Unfeasible length constraints", "ignore:Using the model-agnostic default")
@pytest.mark.parametrize("encoder_decoder", [False, True])
@pytest.mark.parametrize("beams", [1, 2, 3, 5])
def test_tokens_equal_transformers(beams, encoder_decoder):
    draw = random.Random(2 * beams + encoder_decoder)
    for case in range(25):
        drawn = {key: draw.choice(values) for key, values in OPTIONS.items()} | {"num_beams": beams}
        config = {key: value for key, value in drawn.items() if value is not None}
        table = make_table(case)
        model = ToyModel(table, encoder_decoder)
        expected = [model.new_tokens(prompt, **config) for prompt in PROMPTS]
        assert outputs(config, table=table, start_token=START_TOKEN if encoder_decoder else None) == expected, config


CONSTRAINTS = {
    "forced_bos_token_id": [None, 5, 11],
    "forced_eos_token_id": [None, END_TOKENS[0]],
    "bad_words_ids": [None, [[END_TOKENS[0]], *([token] for token in range(8, 20))], [[4, last] for last in range(20)]],
    "renormalize_logits": [False, True],
    "eos_token_id": [END_TOKENS[0], END_TOKENS],
    "max_new_tokens": [1, 2, 7],
}


@pytest.mark.filterwarnings("ignore:Unfeasible length constraints")
@pytest.mark.parametrize("encoder_decoder", [False, True])
@pytest.mark.parametrize("beams", [1, 3])
def test_forced_and_banned_tokens_equal_transformers(beams, encoder_decoder):
    draw = random.Random(2 * beams + encoder_decoder)
    for case in range(25):
        drawn = {key: draw.choice(values) for key, values in (OPTIONS | CONSTRAINTS).items()}
        config = {key: value for key, value in drawn.items() if value is not None} | {"num_beams": beams}
        table = make_table(case)
        model = ToyModel(table, encoder_decoder)
        expected = [model.new_tokens(prompt, **config) for prompt in PROMPTS]
        assert outputs(config, table=table, start_token=START_TOKEN if encoder_decoder else None) == expected, config


@pytest.mark.parametrize("beams", [1, 3])
def test_each_prompt_stops_at_the_position_limit(beams):
    config = {"num_beams": beams, "early_stopping": "never", "eos_token_id": 1}
    model = ToyModel(TABLE, encoder_decoder=False)
    expected = [model.new_tokens(prompt, max_length=8, **config) for prompt in PROMPTS]
    assert outputs(config, max_new_tokens=50, positions=8) == expected


def test_asks_only_for_what_it_needs():
    greedy = search({"eos_token_id": END_TOKENS})
    lengths = [len(output) for output in greedy["outputs"]]
    assert len(set(lengths)) > 1
    assert greedy["calls"] == [{"rows": sum(n > step for n in lengths), "count": 1} for step in range(max(lengths))]
    assert {call["count"] for call in search({"eos_token_id": [1, 2], "num_beams": 4})["calls"]} == {6}


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p", "penalty"),
    [(1.0, 0, 1.0, 1.0), (0.6, 5, 1.0, 3.0), (1.7, 0, 0.6, 1.0), (1.3, 9, 0.8, 1.5), (1.0, 0, 0.0, 1.0)],
)
def test_samples_follow_transformers_distribution(temperature, top_k, top_p, penalty):
    prompt, draws = PROMPTS[3], 4000
    scores = TABLE[ToyModel(TABLE, encoder_decoder=False).line_of(prompt)][None]
    for processor in (
        RepetitionPenaltyLogitsProcessor(penalty),
        TemperatureLogitsWarper(temperature),
        TopKLogitsWarper(top_k or VOCABULARY),
        TopPLogitsWarper(top_p),
    ):
        scores = processor(torch.tensor([prompt]), scores)
    options = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "max_new_tokens": 1}
    counts = Counter(token for (token,) in outputs({"repetition_penalty": penalty}, [prompt] * draws, **options))
    for token, chance in enumerate(scores[0].double().softmax(0).tolist()):
        assert abs(counts[token] - draws * chance) <= 4.5 * (draws * chance * (1 - chance)) ** 0.5, token


def test_sampled_beams_follow_transformers_distribution():
    config = {"do_sample": True, "num_beams": 2, "temperature": 3.0, "top_k": 12, "max_new_tokens": 2}
    model = ToyModel(TABLE, encoder_decoder=False)
    draws = 3000
    torch.manual_seed(0)
    ids = torch.tensor([PROMPTS[0]] * draws)
    expected = Counter(model.generate(ids, use_cache=False, pad_token_id=0, **config)[:, 1].tolist())
    counts = Counter(first for first, _ in outputs(config, [PROMPTS[0]] * draws))
    for token in range(VOCABULARY):
        assert abs(counts[token] - expected[token]) <= 4.5 * (counts[token] + expected[token]) ** 0.5, token


@pytest.mark.parametrize("beams", [1, 3])
def test_sampling_depends_on_seed_and_index_but_not_on_the_batch(beams):
    config = {"do_sample": True, "num_beams": beams, "top_k": 9, "repetition_penalty": 1.2, "eos_token_id": 1}
    together = outputs(config, seed=7)
    assert together == [outputs(config, [prompt], indices=[at], seed=7)[0] for at, prompt in enumerate(PROMPTS)]
    assert together != outputs(config, seed=8)
    assert together != outputs(config, indices=[4, 5, 6, 7], seed=7)


def test_each_position_gets_new_randomness():
    (tokens,) = outputs({"do_sample": True, "max_new_tokens": 400}, [[1]], table=torch.zeros(1, VOCABULARY))
    assert len(set(tokens)) == VOCABULARY


def test_overrides_win():
    config = {"do_sample": True, "num_beams": 2, "max_new_tokens": 3}
    assert outputs(config, temperature=0, num_beams=4, max_new_tokens=9) == outputs(
        {"num_beams": 4, "max_new_tokens": 9}
    )
    assert outputs({}, top_p=0.9) == outputs({"do_sample": True, "top_p": 0.9}) != outputs({"top_p": 0.9})


def test_one_warning_lists_what_is_ignored(tmp_path):
    file = tmp_path / "generation_config.json"
    harmless = {"pad_token_id": 0, "transformers_version": "4.27.0", "typical_p": 1.0, "bad_words_ids": None}
    file.write_text(json.dumps(harmless | {"max_new_tokens": 2, "min_p": 0.1, "novelty": 3}))
    result = drive("generate", request({"num_beams": "never read"}, file=str(file)))
    (warning,) = result.stderr.splitlines()
    assert str(file) in warning
    assert "ignores min_p, novelty," in warning
    assert json.loads(result.stdout)["outputs"] == outputs({"max_new_tokens": 2})


def test_without_a_file_the_models_config_serves():
    config = {"n_layer": 2, "min_p": 0.1, "decoder": {"eos_token_id": END_TOKENS}}
    result = drive("generate", request(config))
    assert "ignores min_p," in result.stderr
    assert json.loads(result.stdout)["outputs"] == outputs({"eos_token_id": END_TOKENS}) != outputs({})


@pytest.mark.parametrize(
    ("config", "fields", "message"),
    [
        ({"num_beams": 0}, {}, "config.json: num_beams cannot be 0; give an integer from 1"),
        ({"eos_token_id": [1, "2"]}, {}, "eos_token_id cannot be"),
        ({"bad_words_ids": [3]}, {}, "give a list of lists of token ids"),
        ({"early_stopping": "always"}, {}, "early_stopping cannot be"),
        ({"repetition_penalty": 0}, {}, "give a number above 0"),
        ({}, {"top_p": 1.5}, "--top-p cannot be 1.5"),
        ({}, {"temperature": -1}, "--temperature cannot be -1"),
        ({}, {"max_new_tokens": 0}, "--max-new-tokens cannot be 0"),
        ({"max_length": 5}, {}, "prompt 2 has 5 tokens, which leaves none of the model's max_length of 5"),
        ({}, {"positions": 7}, "prompt 4 has 7 tokens, which leaves none of the model's 7 positions"),
        ({}, {"prompts": [[1], []]}, "prompt 2 has no tokens"),
    ],
)
def test_bad_input_is_named(config, fields, message):
    assert message in error_line(drive("generate", request(config, **fields), expect=2))
