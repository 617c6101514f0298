"""DPO follows TRL's DPOTrainer, and for the families that TRL does not train, the formula through autograd."""

import math

import datasets
import pytest
import torch
from peft import PeftModel, get_peft_model_state_dict
from transformers import AutoTokenizer
from trl import DPOConfig, DPOTrainer

from support import reference
from support.devices import CPU, CPU_BF16, CUDA, CUDA_BF16, cases
from support.preferences import DPO_METRICS, dpo_run
from support.runner import parse_jsonl, warnings_of

# The eps is as large as the gradients, so that an update shows each gradient's size and not just its sign.
SETTINGS = {
    "data.shuffle": False,
    "train.epochs": 2,
    "train.micro_batch_size": 3,
    "optimizer.max_grad_norm": 0.25,
    "optimizer.eps": 1e-3,
}
LORA = {"model.lora": {"rank": 3, "alpha": 5}}


def starting_model(folder, model, settings):
    """At a rate of 0, the export of a LoRA run is its adapter as it starts."""
    start = dpo_run(folder, model, CPU, settings | {"optimizer.learning_rate": 0})
    base = reference.load(start.settings["model.from"])
    if "model.lora" not in settings:
        return base
    start.train()
    return PeftModel.from_pretrained(base, start.model, is_trainable=True).eval()


def trained_weights(model):
    return get_peft_model_state_dict(model) if isinstance(model, PeftModel) else reference.weights(model)


class TrainerInFileOrder(DPOTrainer):
    def _get_train_sampler(self, *_args):
        return torch.utils.data.SequentialSampler(self.train_dataset)


@pytest.mark.parametrize(("model", "more"), [("gpt2", {}), ("qwen3", LORA)], ids=["full", "lora"])
def test_steps_and_evaluation_are_those_of_trl(tmp_path, model, more):
    run = dpo_run(tmp_path / "run", model, CPU, SETTINGS | more | {"optimizer.weight_decay": 0})
    settings = run.settings
    options = DPOConfig(
        output_dir=tmp_path / "trl",
        use_cpu=True,
        bf16=False,
        gradient_checkpointing=False,
        precompute_ref_log_probs=True,
        beta=settings["train.dpo_beta"],
        num_train_epochs=settings["train.epochs"],
        per_device_train_batch_size=settings["train.batch_size"],
        learning_rate=settings["optimizer.learning_rate"],
        warmup_steps=settings["optimizer.warmup_steps"],
        max_grad_norm=settings["optimizer.max_grad_norm"],
        adam_epsilon=settings["optimizer.eps"],
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    train, held_out = (
        datasets.Dataset.from_list(parse_jsonl(settings[key].read_text())) for key in ("data.train", "data.eval")
    )
    trainer = TrainerInFileOrder(
        starting_model(tmp_path / "start", model, SETTINGS | more),
        args=options,
        train_dataset=train,
        eval_dataset=held_out,
        processing_class=AutoTokenizer.from_pretrained(settings["model.from"]),
    )
    # TRL turns dropout layers off, but Qwen's attention keeps its rate as a plain number.
    for module in trainer.model.modules():
        if hasattr(module, "attention_dropout"):
            module.attention_dropout = 0.0
    trainer.train()
    expected_steps = [line for line in trainer.state.log_history if "loss" in line]

    assert warnings_of(run.train()) == []
    # Until the weights move, the rewards are 0 but for TRL's rounding, which then decides its accuracy.
    first_moved = 2
    for key in ["loss", "grad_norm", *DPO_METRICS]:
        first = first_moved if key == "rewards/accuracies" else 0
        ours, theirs = ([line[key] for line in lines[first:]] for lines in (run.steps(), expected_steps))
        assert ours == pytest.approx(theirs, rel=1e-4, abs=2e-5), key
    torch.testing.assert_close(run.weights(), trained_weights(trainer.model), rtol=1e-4, atol=1e-5)

    expected = trainer.evaluate()
    for evaluation in (run.evaluations()[-1], run.evaluate("--model", run.output)):
        for key in ["loss", *DPO_METRICS]:
            assert evaluation[f"eval_{key}"] == pytest.approx(expected[f"eval_{key}"], rel=1e-4, abs=2e-5), key


def log_ratio(model, row):
    """Of the chosen answer's probability to the rejected one's."""
    rejected = {key: row[f"rejected_{key}"] for key in ("input_ids", "labels")}
    chosen_loss, rejected_loss = (
        reference.batch_loss(model, [answer]) * reference.label_count(model, [answer]) for answer in (row, rejected)
    )
    return rejected_loss - chosen_loss


@pytest.mark.parametrize(
    ("device", "model", "more"),
    [
        (CPU, "t5", {}),
        (CPU, "flan", LORA),
        (CPU, "bert2bert", {}),
        (CPU, "llama", {"model.freeze": ["lm_head.weight"], "optimizer.name": "adafactor", "optimizer.eps": None}),
        (CPU_BF16, "gpt2", {}),
        *(pytest.param(*case.values, {}, marks=case.marks) for case in cases([CUDA], "t5")),
        *(
            pytest.param(*case.values, {}, marks=case.marks)
            for case in cases([CUDA_BF16], "qwen3-head64", emulated=True)
        ),
    ],
    ids=str,
)
def test_every_family_follows_the_formula(tmp_path, device, model, more):
    run = dpo_run(tmp_path / "run", model, device, SETTINGS | more)
    expected = starting_model(tmp_path / "start", model, SETTINGS | more)
    start = {name: tensor.clone() for name, tensor in trained_weights(expected).items()}
    with torch.no_grad():
        rows = [row | {"reference": log_ratio(expected, row)} for row in run.preview(11)]

    def loss_of(batch):
        margins = torch.stack([log_ratio(expected, row) - row["reference"] for row in batch])
        return -torch.nn.functional.logsigmoid(run.settings["train.dpo_beta"] * margins).mean()

    expected_steps = reference.train(expected, rows, run.settings, loss_of)
    run.train()
    exact = run.settings["train.precision"] == "fp32"
    assert run.steps()[0]["loss"] == pytest.approx(math.log(2), rel=1e-6)
    assert run.steps()[0]["rewards/margins"] == 0
    assert expected_steps[-1]["loss"] < 0.9 * math.log(2), "too little is learnt to compare"
    for key in ("loss", "grad_norm"):
        ours, theirs = ([line[key] for line in lines] for lines in (run.steps(), expected_steps))
        assert ours == pytest.approx(theirs, rel=2e-4 if exact else 5e-2), key
    # A key's bias shifts all of a query's scores alike, so in BERT its gradient is zero and only rounding moves it.
    for name, tensor in trained_weights(expected).items():
        error, moved = (run.weights()[name] - tensor).norm(), (tensor - start[name]).norm()
        assert name.endswith("key.bias") or error <= (1e-2 if exact else 0.25) * moved, name
