"""Texts that are hard to tokenise, and the program that shows what our tokenizers make of them."""

import json
import random
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from support.runner import BINARY

PROBE = BINARY.with_name("tokenizer_probe")

SPACES = [" ", " ", "   ", "\t", "\n\n", "\r\n", "\x85", "\xa0", "\u180e", "\u2028", "\u3000", "\u200b", "▁", "▁▁"]
WORDS = ["The", "unbelievably", "don't", "WE'LL", " n't", "3.14159", "1,000", "snake_case", "a.b/c?d=1", "(", "Ġ"]
SCRIPTS = ["Straße", "İı", "привет", "中文分词", "한국어", "\u1112\u1161\u11ab", "क्षत्रिय", "مُحَمَّد", "ภาษาไทย"]
NORMALISED = [
    "e\u0301",
    "A\u0308\u0304",
    "\u0301",
    "ﬁx",
    "½",
    "①",
    "ｶﾞ",
    "Ａ\u0301",
    "＜unk＞",
    "\ufeff",
    "\x00",
    "\x1c",
]
EMOJI = ["🙂", "👍🏽", "👩\u200d🔬", "🇩🇪", "™\ufe0f"]
SPECIAL = ["</s>", "<pad>", "<unk>", "<extra_id_0>", "<extra_id_99>", "<extra_id_100>", "<extra_id_", "<|endoftext|>"]
ADDED = ["fix", "new word", "[left]", "[right]", "[word]", "[PAD]"]
# Runs of one character can be cut in several ways with equal scores.
TIES = [character * length for character in ".-=0a" for length in (3, 5, 11)]
OTHER_SPECIAL = ["<s>", "[CLS]", "[SEP]", "[MASK]", "[mask]", "<|im_end|>", "<|eot_id|>", "<think>", "<0x41>", "##s"]
CASES = ["ΟΔΟΣ", "Café", "ẞ", "ǅ", "'ſ", "I'M", "do not", "1234567", "٣٤", "«a»", "$5+€", "\ufffd", "\ue000", "\u2e43"]


def varied_texts() -> list[str]:
    groups = [SPACES, SPACES, WORDS, SCRIPTS, NORMALISED, EMOJI, SPECIAL, ADDED, TIES, OTHER_SPECIAL, CASES]
    chooser = random.Random(0)
    mixed = [
        "".join(chooser.choice(chooser.choice(groups)) for _ in range(chooser.randint(2, 12))) for _ in range(2000)
    ]
    alone = [fragment for group in groups for fragment in group]
    return [*alone, *mixed, "ab" * 400, "я" * 100, "я" * 101]


def probe(
    model: str | Path, added_tokens: Sequence[str], texts: list[str], rows: list[list[int]], **more: str
) -> dict[str, Any]:
    request = json.dumps({"model": str(model), "added_tokens": added_tokens, "texts": texts, "rows": rows, **more})
    result = subprocess.run([PROBE], input=request, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)
