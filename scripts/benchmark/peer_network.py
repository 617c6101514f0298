"""One rank of FSDP2 on Gloo, for so many rounds. It reduces its gradients after each, as ckpt-train does."""

import sys
from typing import Any

import torch
from torch import distributed
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from transformers import AutoConfig, AutoModelForCausalLM

from benchmark.network import ARCHITECTURE, ROW


def main() -> None:
    torch.set_num_threads(1)
    distributed.init_process_group("gloo")
    mesh = init_device_mesh("cpu", (distributed.get_world_size(),))
    settings: dict[str, Any] = ARCHITECTURE
    model: Any = AutoModelForCausalLM.from_config(AutoConfig.for_model(**settings, use_cache=False))
    for module in (*model.model.layers, model):
        fully_shard(module, mesh=mesh, reshard_after_forward=False)
    model.set_reshard_after_backward(False)
    ids = torch.tensor([ROW])
    for _ in range(int(sys.argv[1])):
        model(input_ids=ids, labels=ids).loss.backward()
    distributed.barrier()
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
