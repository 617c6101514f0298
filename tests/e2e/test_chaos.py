"""A run that is disturbed again and again, from start-up to export, ends as one that was left alone.

A round is one such run, and its seed decides the model and every disturbance. For a longer search:

    pytest tests/e2e/test_chaos.py --chaos-rounds 50 --chaos-seed 1000
"""

import os
import random
import time
from dataclasses import dataclass
from enum import Enum
from signal import SIGHUP, SIGINT, SIGKILL, SIGTERM, SIGUSR1, Signals
from statistics import median

from support.devices import CPU
from support.job import Job
from support.runner import assert_identical, assert_same_bytes, ckpt_train, slow_disk, wait_until, write_jsonl
from support.tiny_models import FAMILIES, LORA, TINY_MODELS, tiny_run

STEPS = 120
SAVE_EVERY = 4
EVALUATE_EVERY = 5


class Moment(Enum):
    LOADING = "while the program loads"
    FIRST_LOG_LINE = "after the first log line"
    FOLDER_OPENED = "when the output folder is opened"
    STEP = "in a step"
    EVALUATION = "in an evaluation"
    SAVE = "in a save"
    EXPORT = "in the export"


START_UP = [Moment.LOADING, Moment.FIRST_LOG_LINE, Moment.FOLDER_OPENED]
TRAINING = [Moment.STEP, Moment.EVALUATION, Moment.SAVE]


@dataclass(frozen=True)
class Action:
    name: str
    signals: tuple[Signals, ...] = ()
    receiver: str | None = None  # None leaves it to the seed.
    wrapper: tuple[str, ...] = ()
    on_terminal: bool = False
    closes_log: bool = False
    is_harmless: bool = False  # Training must go on, until the test stops it with SIGTERM.


def closed_from_the_start(redirections):
    return Action(redirections, wrapper=("sh", "-c", f'exec "$@" {redirections}', "sh"), is_harmless=True)


KILL = Action("SIGKILL", (SIGKILL,))
ACTIONS = [
    *(Action(sent.name, (sent,)) for sent in (SIGTERM, SIGINT, SIGHUP, SIGUSR1)),
    Action("SIGINT twice", (SIGINT, SIGINT)),
    KILL,
    Action("Ctrl-C with | tee", (SIGINT,), "group", closes_log=True),
    Action("a terminal's hang-up", receiver="launcher", on_terminal=True, closes_log=True),
    Action("SIGHUP under nohup", (SIGHUP,), wrapper=("nohup",), is_harmless=True),
    Action("| head", closes_log=True, is_harmless=True),
    closed_from_the_start("2>&-"),
    closed_from_the_start("<&- >&- 2>&-"),
]


@dataclass(frozen=True)
class Disturbance:
    action: Action
    moment: Moment
    ranks: int
    receiver: str  # "launcher", "group" or "rank"
    rank: int
    lateness: float  # From 0 to 1: how far into its moment it comes.

    def __str__(self):
        receiver = f"rank {self.rank}" if self.receiver == "rank" else f"the {self.receiver}"
        target = f" to {receiver}" if self.action.signals else ""
        return f"--nproc {self.ranks}: {self.action.name}{target} {self.moment.value} ({self.lateness:.2f})"


def draw_disturbances(draw):
    """Every action meets training and every moment gets an action, so that a single round leaves none out."""
    in_training = [*ACTIONS, KILL, KILL]
    draw.shuffle(in_training)
    pairs = [(action, TRAINING[index % len(TRAINING)]) for index, action in enumerate(in_training)]
    pairs += zip(draw.sample(ACTIONS, 2 * len(START_UP)), 2 * START_UP, strict=True)
    draw.shuffle(pairs)
    # Few actions but a kill leave the export for another start to do.
    pairs += [(action, Moment.EXPORT) for action in [KILL] * draw.randint(0, 2) + [draw.choice(ACTIONS)]]

    disturbances = []
    for action, moment in pairs:
        ranks = draw.randint(1, 3)
        receiver = action.receiver or draw.choice(["launcher", "group", "rank"] if ranks > 1 else ["launcher"])
        disturbances.append(Disturbance(action, moment, ranks, receiver, draw.randrange(ranks), draw.random()))
    return disturbances


@dataclass(frozen=True)
class Pace:
    """Delays are shares of these, so that they reach as far on a slow machine as on a fast one."""

    start_seconds: float
    step_seconds: float


def train_undisturbed(run):
    started = time.monotonic()
    with run.under_way(1) as trainer:
        start_seconds = time.monotonic() - started
        wait_until(lambda: trainer.poll() is not None)
    assert trainer.returncode == 0
    return Pace(start_seconds, median(line["step_seconds"] for line in run.steps()))


def newest_checkpoint(run):
    return max(run.checkpoint_steps(), default=0)


def is_finished(run):
    return (run.output / "summary.json").exists()


def version_of(file):
    return file.stat().st_mtime_ns if file.exists() else None


class Attempt:
    """One start of the run's command, and the disturbance that it meets."""

    def __init__(self, run, disturbance, pace):
        self.run, self.disturbance, self.pace = run, disturbance, pace
        self.earlier_steps = run.steps()
        self.resumed_step = newest_checkpoint(run)
        self.slow_file = self.choose_slow_file()
        self.was_struck = False

    def carry_out(self):
        action = self.disturbance.action
        env = slow_disk(str(self.slow_file), 1) if self.slow_file else os.environ
        arguments = ["--config", self.run.config, "--nproc", self.disturbance.ranks]
        with Job(arguments, env, action.wrapper, action.on_terminal) as job:
            try:
                self.was_struck = self.await_moment(job)
                self.check_ending(job, *(self.strike(job) if self.was_struck else ({0}, True)))
            except Exception:
                print(job.log)
                raise

    def choose_slow_file(self):
        if self.disturbance.moment == Moment.EXPORT:
            name = "adapter_model.safetensors" if "model.lora" in self.run.settings else "model.safetensors"
            return self.run.output / ".model.tmp" / name
        if self.disturbance.moment == Moment.SAVE:
            name = "shard-00000.safetensors" if self.disturbance.lateness < 0.5 else "manifest.json"
            return self.run.output / f"checkpoints/.step-{self.next_multiple(SAVE_EVERY):06}.tmp" / name
        return None

    def next_multiple(self, interval):
        return (self.resumed_step // interval + 1) * interval

    def step(self):
        """The last step that this attempt has logged, or 0. A step that is done again differs in its duration."""
        last = self.run.steps()[-1:]
        return last[0]["step"] if last and last[0] not in self.earlier_steps else 0

    def await_moment(self, job):
        """False if the run ends first."""
        disturbance = self.disturbance
        written = self.slow_file or self.run.output / "config.json"
        stale = version_of(written)

        def is_written():
            return version_of(written) not in (None, stale)

        has_come = {
            Moment.LOADING: lambda: True,
            Moment.FIRST_LOG_LINE: lambda: job.log or self.step(),
            Moment.FOLDER_OPENED: is_written,
            Moment.STEP: self.step,
            Moment.EVALUATION: lambda: self.step() >= self.next_multiple(EVALUATE_EVERY),
            Moment.SAVE: is_written,
            Moment.EXPORT: is_written,
        }[disturbance.moment]
        if not (job.runs_until(job.has_started) and job.runs_until(has_come)):
            return False
        span = self.pace.start_seconds if disturbance.moment == Moment.LOADING else self.pace.step_seconds
        time.sleep(disturbance.lateness * span)
        return job.runs_until(lambda: disturbance.receiver != "rank" or len(job.ranks()) == disturbance.ranks)

    def strike(self, job):
        """Returns the exit codes that may follow, and whether every logged step must then be saved."""
        action, receiver = self.disturbance.action, self.disturbance.receiver
        is_training = self.step() > 0
        if action.closes_log:
            job.close_log()
        for index, sent in enumerate(action.signals):
            time.sleep(index * self.disturbance.lateness * self.pace.step_seconds)
            if receiver == "rank":
                job.signal_rank(self.disturbance.rank, sent)
            else:
                (job.signal_group if receiver == "group" else job.signal_launcher)(sent)

        if action.is_harmless:
            # A save is logged, so by then the job has written to its log again.
            goal = max(self.step(), self.resumed_step) + SAVE_EVERY + 1
            if not job.runs_until(lambda: self.step() >= goal):
                return {0}, True
            job.signal_launcher(SIGTERM)
            return self.codes_of_a_stop(), True

        sent = SIGHUP if action.on_terminal else action.signals[0]
        if is_training and sent != SIGKILL and len(action.signals) < 2 and not is_finished(self.run):
            return self.codes_of_a_stop(), True
        death = 1 if receiver == "rank" else -sent
        return {death} | self.codes_of_a_stop() - ({75} if sent == SIGKILL else set()), False

    def codes_of_a_stop(self):
        # The ranks may have agreed already to take one more step.
        return {75, 0} if len(self.run.steps()) >= STEPS - 2 else {75}

    def check_ending(self, job, codes, saves_every_step):
        code = job.exit_code()
        logged = len(self.run.steps())
        print(f"    exit {code}, with step {logged} logged and step {newest_checkpoint(self.run)} saved")
        assert code in codes
        if code < 0:
            # The ranks of a launcher that was killed take a moment to die, in which they must not train.
            wait_until(lambda: not job.processes())
            assert len(self.run.steps()) <= logged + 1
        assert job.processes() == []
        assert is_finished(self.run) or code != 0
        assert newest_checkpoint(self.run) >= self.resumed_step
        if saves_every_step:
            assert newest_checkpoint(self.run) == logged
        assert "warning:" not in job.log
        assert job.log.count("error:") <= (code == 1)


def verify_checkpoints(run, verified):
    """`verified` holds the contents that have passed before, which saves starting the binary for them again."""
    for folder in run.checkpoints():
        contents = frozenset((file, file.read_bytes()) for file in folder.iterdir())
        if contents not in verified:
            ckpt_train("inspect", folder, "--verify")
            verified.add(contents)


def test_disturbances_change_nothing(tmp_path, chaos_seed):
    draw = random.Random(chaos_seed)
    family, has_lora = draw.choice(FAMILIES), draw.random() < 0.5
    print(f"--chaos-seed {chaos_seed}: {family}{' with LoRA' * has_lora}")
    tiny = TINY_MODELS[family]
    settings = {
        "data.eval": write_jsonl(tmp_path / "eval.jsonl", tiny.rows(9) + tiny.rows(3, seed=1)),
        "train.steps": STEPS,
        "train.seed": chaos_seed,
        "train.batch_size": 6,
        "eval.every_steps": EVALUATE_EVERY,
        "eval.best_metric": "loss",
        "checkpoint.every_steps": SAVE_EVERY,
        **(LORA if has_lora else {}),
    }
    run, whole = (tiny_run(tmp_path / name, family, CPU, settings) for name in ("disturbed", "whole"))
    pace = train_undisturbed(whole)

    verified, moments_met = set(), set()
    for disturbance in draw_disturbances(draw):
        print(disturbance)
        attempt = Attempt(run, disturbance, pace)
        attempt.carry_out()
        verify_checkpoints(run, verified)
        if run.model.exists():
            assert_same_bytes(run.weights(), whole.weights())
        if attempt.was_struck:
            moments_met.add(disturbance.moment)
    assert moments_met == set(Moment)

    run.train("--nproc", draw.randint(1, 3))
    assert_identical(run, whole)
    assert run.evaluations() == whole.evaluations()
    assert (run.output / "metrics.jsonl").read_text().count("\n") == STEPS + len(whole.evaluations())
    assert sorted(file.name for file in run.output.iterdir()) == sorted(file.name for file in whole.output.iterdir())
