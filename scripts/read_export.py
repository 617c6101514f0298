"""Says what the installed Transformers, of version 4 or 5, makes of an exported folder.

As a program, it answers each JSON request on standard input with a line on standard output.
"""

import json
import sys
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

NEW_TOKENS = 8


def read_tokenizer(folder: str, texts: list[str], rows: list[list[int]], chats: list[Any]) -> dict[str, Any]:
    tokenizer: Any = AutoTokenizer.from_pretrained(folder)
    return {
        "size": len(tokenizer),
        "pad_id": tokenizer.pad_token_id,
        "ids": [tokenizer(text, add_special_tokens=False).input_ids for text in texts],
        "frame": tokenizer("").input_ids,
        "decoded": [tokenizer.decode(row) for row in rows],
        "decoded_without_special": [tokenizer.decode(row, skip_special_tokens=True) for row in rows],
        "chat_ids": [tokenizer.apply_chat_template(chat, return_dict=False) for chat in chats],
    }


def read_model(folder: str, prompts: list[str], rows: list[dict[str, list[int]]]) -> dict[str, Any]:
    """The greedy continuation of each prompt, and the mean loss of the rows' labels."""
    tokenizer: Any = AutoTokenizer.from_pretrained(folder)
    has_encoder = AutoConfig.from_pretrained(folder).is_encoder_decoder
    loader: Any = AutoModelForSeq2SeqLM if has_encoder else AutoModelForCausalLM
    model, report = loader.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    total, count = 0.0, 0
    with torch.no_grad():
        for row in rows:
            labels = sum(label >= 0 for label in row["labels"][0 if has_encoder else 1 :])
            total += labels * model(**{key: torch.tensor([ids]) for key, ids in row.items()}).loss.item()
            count += labels
    greedy = []
    for prompt in prompts:
        ids = tokenizer(prompt, return_tensors="pt").input_ids
        options = {"max_new_tokens": NEW_TOKENS, "do_sample": False, "num_beams": 1}
        output = model.generate(ids, attention_mask=torch.ones_like(ids), **options)[0].tolist()
        greedy.append({"ids": output, "text": tokenizer.decode(output, skip_special_tokens=True)})
    return {"missing": sorted(report["missing_keys"]), "loss": total / count, "greedy": greedy}


def answer(subject: str, **request: Any) -> dict[str, Any]:
    found = read_model(**request) if subject == "model" else read_tokenizer(**request)
    return found | {"version": transformers.__version__}


if __name__ == "__main__":
    torch.set_num_threads(1)
    for line in sys.stdin:
        print(json.dumps(answer(**json.loads(line))), flush=True)
