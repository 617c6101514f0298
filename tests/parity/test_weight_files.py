"""A pytorch_model.bin gives the values that PyTorch saved in it."""

import argparse
import json
import subprocess
import zipfile
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch import Tensor

from support.runner import BINARY, assert_identical, assert_same_bytes
from support.tiny_models import TINY_MODELS, tiny_run

PROBE = BINARY.with_name("weights_probe")
both_formats = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "legacy"])


def save(content: object, path: Path, zipped: bool, protocol: int = 2) -> None:
    torch.save(content, path, _use_new_zipfile_serialization=zipped, pickle_protocol=protocol)


def probe(folder: Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([PROBE, folder, folder / "read"], capture_output=True, text=True)


def assert_read_as(folder: Path, tensors: dict[str, Tensor]) -> None:
    result = probe(folder)
    assert result.returncode == 0, result.stderr
    read = load_file(folder / "read")
    assert {name: read[name].shape for name in read} == {name: tensors[name].shape for name in tensors}
    packed = {
        name: tensor.detach().float().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()
    }
    assert_same_bytes(read, packed)


def views(dtype: torch.dtype) -> dict[str, Tensor]:
    torch.manual_seed(0)
    matrix = torch.randn(301, 457).to(dtype)
    return {
        "matrix": matrix,
        "tied": matrix,
        "rows": matrix[7:90],
        "columns": matrix[:, 5:300:3],
        "column": matrix[:, 11],
        "transposed": matrix.t(),
        "permuted": matrix[:300, :450].view(3, 100, 450).permute(2, 0, 1),
        "expanded": matrix[3].expand(4, -1),
        "scalar": matrix[5, 6],
        "empty": torch.zeros(0, 3, dtype=dtype),
        "parameter": torch.nn.Parameter(torch.randn(9).to(dtype)),
    }


@both_formats
@pytest.mark.parametrize(("dtype", "protocol"), [(torch.float32, 2), (torch.float16, 2), (torch.bfloat16, 4)])
def test_views_of_shared_storages(tmp_path: Path, zipped: bool, dtype: torch.dtype, protocol: int) -> None:
    save(views(dtype), tmp_path / "pytorch_model.bin", zipped, protocol)
    assert_read_as(tmp_path, views(dtype))


def test_shards_follow_their_index(tmp_path: Path) -> None:
    tensors = views(torch.float16)
    weight_map = {name: f"pytorch_model-{index % 3}.bin" for index, name in enumerate(tensors)}
    for index, shard in enumerate(sorted(set(weight_map.values()))):
        # Every shard holds every name, and only the listed one holds the right values.
        held = {name: tensor if weight_map[name] == shard else tensor + 1 for name, tensor in tensors.items()}
        save(held, tmp_path / shard, zipped=index > 0)
    (tmp_path / "pytorch_model.bin.index.json").write_text(json.dumps({"metadata": {}, "weight_map": weight_map}))
    assert_read_as(tmp_path, tensors)


@both_formats
@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (torch.nn.Linear(2, 2), "torch.nn.modules.linear.Linear"),
        ({"w": torch.ones(2), "args": argparse.Namespace()}, "argparse.Namespace"),
        ({"model": {"w": torch.ones(2)}}, 'at "model"'),
        ({"w": torch.ones(2).to_sparse()}, "_rebuild_sparse_tensor"),
        ({"w": torch.ones(2)._neg_view()}, "not a plain tensor"),
        ({"w": torch.ones(2, dtype=torch.int8)}, "stored as I8"),
    ],
)
def test_anything_else_is_refused(tmp_path: Path, zipped: bool, content: object, fault: str) -> None:
    save(content, tmp_path / "pytorch_model.bin", zipped)
    result = probe(tmp_path)
    assert result.returncode == 2
    assert "pytorch_model.bin" in result.stderr
    assert fault in result.stderr


def test_a_file_zipped_again_is_read_unless_compressed(tmp_path: Path) -> None:
    def zip_again(method: int) -> None:
        with zipfile.ZipFile(tmp_path / "saved") as saved, zipfile.ZipFile(tmp_path / "pytorch_model.bin", "w") as copy:
            for name in saved.namelist():
                copy.writestr(name, saved.read(name), method)

    tensors = {"w": torch.arange(5.0)}
    save(tensors, tmp_path / "saved", zipped=True)
    zip_again(zipfile.ZIP_STORED)
    assert_read_as(tmp_path, tensors)
    zip_again(zipfile.ZIP_DEFLATED)
    assert "is compressed" in probe(tmp_path).stderr


@pytest.mark.parametrize(("model", "zipped"), [("mt5", False), ("gpt2", True)])
def test_training_is_the_same_as_from_safetensors(tmp_path: Path, model: str, zipped: bool) -> None:
    reference, run = (tiny_run(tmp_path / name, model, settings={"train.steps": 2}) for name in ("reference", "bin"))
    base = run.settings["model.from"]
    (base / "model.safetensors").unlink()
    save(TINY_MODELS[model].build().state_dict(), base / "pytorch_model.bin", zipped)
    reference.train()
    run.train()
    assert_identical(run, reference)
