"""Lays measurements out as Markdown."""

from collections.abc import Iterable, Iterator

from benchmark.measurement import FP8, OURS, PEER, Measurement
from benchmark.workload import WORKLOADS

# Dense bf16, from the makers' data sheets. The first name that is part of the card's name counts.
PEAK_TFLOPS = {"H100 PCIe": 756, "H100 NVL": 835, "H100": 989, "H200 NVL": 835, "H200": 989, "A100": 312}

FIGURES = ["Step", "Tokens/s", "MFU", "Peak memory", "First step"]
RATIOS = ["Our speed-up", "Our share of its memory"]


def markdown(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *(row + [""] * (len(header) - len(row)) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def figures(measurement: Measurement) -> list[str]:
    if measurement.failure:
        return [measurement.failure]
    workload, seconds = WORKLOADS[measurement.trial.workload], measurement.median_seconds()
    peak = next((tflops for card, tflops in PEAK_TFLOPS.items() if card in measurement.hardware), None)
    return [
        f"{seconds * 1e3:,.1f} ms",
        f"{workload.tokens() / seconds:,.0f}",
        f"{workload.model_flops() / seconds / (peak * 1e12):.1%}" if peak else "",
        f"{measurement.peak_bytes / 2**30:.1f} GiB",
        f"{measurement.first_step_seconds:.1f} s",
    ]


def ratios(ours: Measurement, peer: Measurement) -> list[str]:
    return [f"{peer.median_seconds() / ours.median_seconds():.2f}x", f"{ours.peak_bytes / peer.peak_bytes:.0%}"]


def comparison(measurements: list[Measurement]) -> Iterator[list[str]]:
    """For each workload that both sides finished: our fastest row, the peer's, and the peer's fastest uncompiled."""
    for workload in WORKLOADS:
        finished = [each for each in measurements if each.trial.workload == workload and not each.failure]
        finished.sort(key=Measurement.median_seconds)
        ours = next((each for each in finished if each.trial.trainer == OURS), None)
        peers = [each for each in finished if each.trial.trainer == PEER]
        if not ours or not peers:
            continue
        yield [workload, OURS, ours.trial.setting(), *figures(ours)]
        uncompiled = next((each for each in peers if not each.trial.variant.startswith("compiled-")), None)
        for peer in peers:
            if peer is peers[0] or peer is uncompiled:
                yield ["", PEER, peer.trial.setting(), *figures(peer), *ratios(ours, peer)]


def report(measurements: list[Measurement]) -> str:
    """One section for each kind of hardware. Of several measurements of one trial, the last counts."""
    header = ["Workload", "Trainer", "Setting", *FIGURES]
    blocks = []
    for hardware in dict.fromkeys(each.hardware for each in measurements):
        latest = list({each.trial: each for each in measurements if each.hardware == hardware}.values())
        blocks.append(f"## {hardware}")
        if (runs := len({each.started for each in latest})) > 1:
            blocks.append(f"These rows come from {runs} separate runs of the benchmark.")
        usual = [each for each in latest if each.trial.variant != FP8]
        for title, chosen in {
            "Each side's fastest setting that fits": usual,
            "Both recompute every block": [each for each in usual if each.trial.recompute == "block"],
            "ckpt-train in fp8": [each for each in latest if each.trial.variant == FP8 or each.trial.trainer == PEER],
        }.items():
            if rows := list(comparison(chosen)):
                blocks += [f"### {title}", markdown(header + RATIOS, rows)]
        rows = [[each.trial.workload, each.trial.trainer, each.trial.setting(), *figures(each)] for each in latest]
        blocks += ["### Every setting measured", markdown(header, sorted(rows))]
    return "\n\n".join(blocks)
