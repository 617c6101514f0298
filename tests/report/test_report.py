"""summary.json's content and `ckpt-train report`, on run folders that the tests write."""

import csv
import fcntl
import io
import json
import subprocess

import pytest

from support.drivers import drive
from support.runner import BINARY, ckpt_train, error_line, write_jsonl

COSTS = {"tokens": 100, "step_seconds": 0.25, "peak_device_bytes": 2048, "peak_host_bytes": 4096}
LINES = [
    {"step": 0, "eval_loss": 0.1, "eval_bleu": 99.0},
    {"step": 1, "epoch": 0.5, "loss": 3.0} | COSTS | {"peak_device_bytes": 3072, "step_seconds": 0.5},
    {"step": 1, "eval_loss": 2.0, "eval_bleu": 10.0},
    {"step": 2, "epoch": 1.0, "loss": 2.0} | COSTS,
    {"step": 2, "eval_loss": 2.5, "eval_bleu": 30.0},
    {"step": 3, "epoch": 1.5, "loss": 1.23456789} | COSTS,
    {"step": 3, "eval_loss": 2.25, "eval_bleu": 30.0},
]


def write_run(folder, config, finished=True):
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config | {"output_dir": str(folder)}))
    write_jsonl(folder / "metrics.jsonl", LINES)
    if finished:
        (folder / "summary.json").write_text(drive("report", {"folder": str(folder)}).stdout)
    return folder


def csv_rows(cwd, *runs):
    # As bytes, since text mode would rewrite the line ends inside cells.
    output = subprocess.run([BINARY, "report", "--csv", *runs], cwd=cwd, capture_output=True, check=True).stdout
    return list(csv.DictReader(io.StringIO(output.decode("utf-8-sig"), newline="")))


@pytest.mark.parametrize(
    ("metric", "best"),
    [(None, {"metric": "loss", "value": 2.0, "step": 1}), ("bleu", {"metric": "bleu", "value": 30.0, "step": 2})],
)
def test_summary(tmp_path, metric, best):
    folder = write_run(tmp_path / "run", {"eval": {"best_metric": metric}})
    final = {"status": "finished", "step": 3, "epoch": 1.5, "loss": 1.23456789, "eval_loss": 2.25, "eval_bleu": 30.0}
    costs = {"train_seconds": 1.0, "tokens_per_second": 300.0, "peak_device_bytes": 3072, "peak_host_bytes": 4096}
    assert json.loads((folder / "summary.json").read_text()) == final | costs | {"best": best}


def test_runs_in_every_state(tmp_path):
    names = ["done", "live", "killed", "broken", "retried", "refused"]
    for index, name in enumerate(names[:-1]):
        write_run(tmp_path / name, {"train": {"seed": index, "steps": 9}}, finished=name == "done")
    with (tmp_path / "killed/metrics.jsonl").open("a") as metrics:
        metrics.write('{"step": 4, "lo')
    (tmp_path / "refused").mkdir()
    for name in names[3:]:
        drive("report", {"folder": str(tmp_path / name), "failure": "no such file"})
    drive("report", {"folder": str(tmp_path / "retried"), "clear_failure": True})

    with (tmp_path / "live/.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        rows = csv_rows(tmp_path, *names)
    assert [(row["run"], row["train.seed"], row["status"], row["step"], row["error"]) for row in rows] == [
        ("done", "0", "finished", "3", ""),
        ("live", "1", "running", "3", ""),
        ("killed", "2", "unfinished", "3", ""),
        ("broken", "3", "failed", "3", "no such file"),
        ("retried", "4", "unfinished", "3", ""),
        ("refused", "", "failed", "0", "no such file"),
    ]
    assert list(rows[0])[:3] == ["run", "train.seed", "status"]
    assert (rows[0]["loss"], rows[0]["best_value"], rows[0]["peak_device_bytes"]) == ("1.23456789", "2.0", "3072")


def test_table_is_aligned_and_rounded(tmp_path):
    write_run(tmp_path / "a", {"data": {"source_prefix": "é: "}})
    write_run(tmp_path / "longer", {"data": {"source_prefix": "\x1b[2J\n"}})
    header, first, second = ckpt_train("report", "a/", "longer", cwd=tmp_path).stdout.splitlines()
    assert header.index("status") == first.index("finished") == second.index("finished")
    assert " ".join(first.split()) == 'a "é: " finished 3 1.2346 loss 2.0000 1 300 3.0 KiB 4.0 KiB'
    assert r'"\u001b[2J\n"' in second


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    risky = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "007", "1e5", "1/2", "TRUE", "Mar-5", "'a", "＝1"]
    plain = ["summarize: ", 'say "a,b"\r\n=1', "marker-5", "/data/é"]
    names = [f"00{index}" for index in range(len(risky + plain))]
    for index, (name, text) in enumerate(zip(names, risky + plain, strict=True)):
        write_run(tmp_path / name, {"data": {"source_prefix": text}, "train": {"seed": 10**index}}, finished=False)
    rows = csv_rows(tmp_path, *names)
    assert [row["data.source_prefix"] for row in rows] == ["'" + text for text in risky] + plain
    assert [row["run"] for row in rows] == ["'" + name for name in names]
    assert [row["train.seed"] for row in rows[14:16]] == [str(10**14), f"'{10**15}"]


@pytest.mark.parametrize("name", [".", "missing"])
def test_a_folder_without_a_run_is_refused(tmp_path, name):
    assert f'"{name}" holds no run' in error_line(ckpt_train("report", name, cwd=tmp_path, expect=2))
