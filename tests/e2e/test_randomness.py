"""Row order and dropout depend on the seed and the position in the run."""

import pytest

from support.devices import CPU, CUDA_BF16, cases
from support.runner import write_jsonl
from support.tiny_models import TINY_MODELS, tiny_run


def test_every_epoch_has_every_row_once_in_a_new_order(tmp_path):
    # With one row a step, the logged label count tells which row it was.
    in_file = list(range(1, 24))
    data = write_jsonl(tmp_path / "rows.jsonl", ({"input_ids": [2], "labels": [3] * length} for length in in_file))
    orders = [in_file]
    for seed in (0, 1):
        settings = {"data.train": data, "train.seed": seed, "train.batch_size": 1, "train.micro_batch_size": 1}
        run = tiny_run(tmp_path / str(seed), "t5", CPU, settings | {"train.epochs": 2})
        run.train()
        seen = [line["label_tokens"] for line in run.steps()]
        orders += [seen[:23], seen[23:]]
    assert all(sorted(order) == in_file for order in orders)
    assert len(set(map(tuple, orders))) == len(orders)


@pytest.mark.parametrize(("device", "model"), cases([CPU], "t5", "gpt2") + cases([CUDA_BF16], "t5-head128"))
def test_dropout_is_new_in_every_step_and_micro_batch(tmp_path, device, model):
    """With one row repeated and weights that stand still, only dropout can change the loss."""
    data = write_jsonl(tmp_path / "rows.jsonl", TINY_MODELS[model].rows(1) * 2)
    settings = {"data.train": data, "optimizer.learning_rate": 0, "train.steps": 3, "train.micro_batch_size": 1}
    losses = []
    for name, variation in {"one": {}, "two": {"train.batch_size": 2}, "reseeded": {"train.seed": 1}}.items():
        run = tiny_run(tmp_path / name, model, device, settings | {"train.batch_size": 1} | variation)
        run.train()
        losses += [line["loss"] for line in run.steps()]
    assert len(set(losses)) == 9
