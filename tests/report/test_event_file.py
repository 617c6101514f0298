"""Event files, as TensorBoard's own readers see them."""

import json

import pytest
from tensorboard.backend.event_processing import plugin_event_accumulator
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from support.drivers import drive


def step_line(step, loss):
    costs = {"tokens": 300, "step_seconds": 0.5, "peak_device_bytes": 3 << 30, "peak_host_bytes": 1 << 29}
    return {"step": step, "epoch": 0.1, "loss": loss, "grad_norm": 2.5, "learning_rate": 1e-3} | costs


def write_events(folder, kept, added):
    drive("report", {"folder": str(folder), "kept": "".join(json.dumps(line) + "\n" for line in kept), "added": added})


def curves(folder):
    # Left to itself, the reader would hide a step that comes twice.
    reader = EventAccumulator(str(folder / "tensorboard"), purge_orphaned_data=False).Reload()
    return {tag: [(point.step, point.value) for point in reader.Scalars(tag)] for tag in reader.Tags()["scalars"]}


def test_every_figure_has_a_curve(tmp_path):
    evaluation = {"step": 1, "eval_loss": 0.75, "eval_rougeL": 0.0, "eval_bleu": None}
    write_events(tmp_path, [], [{"step": 0, "eval_loss": 4.0}, step_line(1, 1.5) | {"rewards/chosen": 2}, evaluation])
    assert curves(tmp_path) == {
        "train/loss": [(1, 1.5)],
        "train/learning_rate": [(1, pytest.approx(1e-3))],
        "train/grad_norm": [(1, 2.5)],
        "speed/step_seconds": [(1, 0.5)],
        "speed/tokens_per_second": [(1, 600)],
        "memory/peak_device_GiB": [(1, 3)],
        "memory/peak_host_GiB": [(1, 0.5)],
        "rewards/chosen": [(1, 2)],
        "eval/loss": [(0, 4), (1, 0.75)],
        "eval/rougeL": [(1, 0)],
    }


def test_each_step_shows_once_after_a_kill(tmp_path):
    first = [step_line(step, 9) for step in range(1, 7)]
    write_events(tmp_path, [], first)
    (file,) = (tmp_path / "tensorboard").iterdir()
    file.write_bytes(file.read_bytes()[:-7])
    (tmp_path / "tensorboard/.next").write_text("left by a resume that was killed too")
    assert len(curves(tmp_path)["train/loss"]) == 5

    write_events(tmp_path, first[:2], [step_line(3, 1), step_line(4, 1)])
    assert curves(tmp_path)["train/loss"] == [(1, 9), (2, 9), (3, 1), (4, 1)]
    write_events(tmp_path, first[:1], [step_line(2, 5)])
    assert curves(tmp_path)["train/loss"] == [(1, 9), (2, 5)]


def test_an_open_tensorboard_follows_a_resume(tmp_path):
    first = [step_line(step, 9) for step in range(1, 6)]
    write_events(tmp_path, [], first)
    reader = plugin_event_accumulator.EventAccumulator(str(tmp_path / "tensorboard"), size_guidance={"tensors": 0})
    assert len(reader.Reload().Tensors("train/loss")) == 5
    write_events(tmp_path, first[:2], [step_line(3, 1)])
    assert [point.step for point in reader.Reload().Tensors("train/loss")] == [1, 2, 3]
