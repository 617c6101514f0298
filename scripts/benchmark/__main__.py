"""Measures ckpt-train beside Transformers (the peer), and prints Markdown tables."""

import argparse
import sys
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path

from benchmark import budgets, chat, data, dpo, network, saving
from benchmark.bench import OUT_OF_MEMORY, Bench
from benchmark.measurement import FP8, OURS, PEER, Measurement, Trial, load, save
from benchmark.table import figures, report
from benchmark.workload import WORKLOADS, Workload

OUR_POLICIES = ["none", "selective", "block"]
PEER_POLICIES = ["none", "block"]
UNCOMPILED_VARIANTS = ["sdpa", "eager"]
PEER_VARIANTS = [*UNCOMPILED_VARIANTS, "compiled-sdpa", "compiled-eager"]
LIGER_VARIANT = "liger-sdpa"  # Only for the workloads whose ranking has it.
# Each with its default workloads on a GPU.
OTHER_SUITES = {
    "saving": ["gpt2-xl"],
    "budgets": ["t5-3b"],
    "generation": ["flan-t5-base", "llama-1b"],
    "data": [],
    "chat": [],
    "dpo": [],
    "network": [],
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add("--binary", type=Path, required=True, help=argparse.SUPPRESS)
    add("--suite", choices=["steps", *OTHER_SUITES], default="steps", help="what to measure (default: training steps)")
    add("--workloads", nargs="+", choices=WORKLOADS, help="default: those that are sized for the device and the suite")
    add("--budgets", nargs="+", default=["24GiB"], help="for the suite of that name (default: 24GiB)")
    add("--device", choices=["cuda", "cpu"], help="default: cuda if there is a GPU")
    add("--side", choices=["both", "ours", "peer"], default="both")
    add("--recompute", nargs="+", choices=[*OUR_POLICIES, "auto"], default=OUR_POLICIES, help="ckpt-train's policies")
    add("--fp8", action="store_true", help="also measure ckpt-train in fp8")
    add("--peer-recompute", nargs="+", choices=PEER_POLICIES, default=PEER_POLICIES, help="the peer's policies")
    add(
        "--peer",
        nargs="+",
        choices=[*PEER_VARIANTS, LIGER_VARIANT, "fastest", "fastest-uncompiled"],
        help="the peer's variants; the last two are looked up in workloads.json (default: all, uncompiled on a CPU)",
    )
    add("--threads", type=positive, default=2, help="for both sides, on a CPU (default: 2)")
    add("--warmup", type=positive, default=3, help="steps that are not timed (default: 3)")
    add("--steps", type=positive, default=10, help="steps whose median is reported (default: 10)")
    add("--json", type=Path, metavar="FILE", help="keep every raw row here, written after each trial")
    add("--table", type=Path, nargs="+", metavar="FILE", help="measure nothing: print the tables of these JSON files")
    return parser.parse_args()


def make_bench(args: argparse.Namespace) -> Bench:
    import torch  # Slow to import, and --table can do without it.

    device = args.device or ("cuda" if torch.cuda.is_available() else "cpu")
    hardware = torch.cuda.get_device_name() if device == "cuda" else f"CPU, {args.threads} threads"
    started = datetime.now(timezone.utc).isoformat(timespec="seconds")
    return Bench(args.binary, device, hardware, started, args.threads, args.warmup, args.steps)


def trials(workload: Workload, device: str, args: argparse.Namespace) -> Iterator[Trial]:
    if args.side != "peer":
        for variant in ["", FP8] if args.fp8 else [""]:
            yield from (Trial(workload.name, OURS, policy, variant) for policy in args.recompute)
    if args.side != "ours":
        asked = args.peer or ([*PEER_VARIANTS, LIGER_VARIANT] if device == "cuda" else UNCOMPILED_VARIANTS)
        for policy in args.peer_recompute:
            ranking = workload.peer_ranking.get(policy, [])
            uncompiled = [variant for variant in ranking if variant in UNCOMPILED_VARIANTS]
            known = {"fastest": ranking[:1], "fastest-uncompiled": uncompiled[:1]}
            known[LIGER_VARIANT] = [variant for variant in ranking if variant == LIGER_VARIANT]
            variants = dict.fromkeys(variant for name in asked for variant in known.get(name, [name]))
            yield from (Trial(workload.name, PEER, policy, variant) for variant in variants)


def run_other_suite(bench: Bench, args: argparse.Namespace) -> str:
    workloads = args.workloads or (OTHER_SUITES[args.suite] if bench.device == "cuda" else ["t5-small"])
    if args.suite == "data":
        return data.report([row for tokenizer in data.TOKENIZERS for row in data.measure(bench.binary, tokenizer)])
    if args.suite == "chat":
        return chat.report([row for template in chat.TEMPLATES for row in chat.measure(bench.binary, template)])
    if args.suite == "dpo":
        return dpo.run(bench)
    if args.suite == "network":
        return network.run(bench.binary)
    if args.suite == "budgets":
        return budgets.run(bench, workloads, args.budgets)
    if args.suite == "saving":
        return saving.run(bench, workloads)
    from benchmark import generation  # Slow to import.

    return generation.run(bench, workloads)


def main() -> int:
    args = parse_arguments()
    if args.table:
        print(report([measurement for path in args.table for measurement in load(path)]))
        return 0

    bench = make_bench(args)
    if args.suite != "steps":
        print(run_other_suite(bench, args))
        return 0

    measurements: list[Measurement] = []
    for name in args.workloads or [name for name, workload in WORKLOADS.items() if workload.device == bench.device]:
        for trial in trials(WORKLOADS[name], bench.device, args):
            measurements.append(bench.measure(trial))
            outcome = ", ".join(filter(None, figures(measurements[-1])))
            print(f"{name}, {trial.trainer}, {trial.setting()}: {outcome}", file=sys.stderr)
            if args.json:
                save(measurements, args.json)
    print(report(measurements))
    return int(any(measurement.failure not in ("", OUT_OF_MEMORY) for measurement in measurements))


if __name__ == "__main__":
    sys.exit(main())
