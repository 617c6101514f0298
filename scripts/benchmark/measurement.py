"""One trainer's figures on one workload with one setting, and the JSON files that keep them."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

OURS = "ckpt-train"
PEER = "Transformers"
FP8 = "fp8"


@dataclass(frozen=True)
class Trial:
    workload: str
    trainer: str
    recompute: str
    variant: str = ""  # The peer's attention, and what speeds it up; or ours in fp8.

    def setting(self) -> str:
        return ", ".join(filter(None, [f"recompute {self.recompute}", self.variant]))


@dataclass(frozen=True)
class Measurement:
    trial: Trial
    hardware: str
    started: str  # When its run of the benchmark began.
    failure: str = ""  # If set, there are no figures.
    step_seconds: list[float] = field(default_factory=list)  # The timed steps, as the trainer reports them.
    observed_step_seconds: float = 0  # Their mean as seen from outside, which a trainer's clock cannot flatter.
    first_step_seconds: float = 0  # From launching the process.
    peak_bytes: int = 0  # Tensors on a GPU; the resident set on a CPU.
    losses: list[float] = field(default_factory=list)

    def median_seconds(self) -> float:
        return statistics.median(self.step_seconds)


def save(measurements: list[Measurement], path: Path) -> None:
    path.write_text(json.dumps([asdict(measurement) for measurement in measurements], indent=1) + "\n")


def load(path: Path) -> list[Measurement]:
    return [Measurement(**row | {"trial": Trial(**row["trial"])}) for row in json.loads(path.read_text())]
