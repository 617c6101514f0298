"""ROUGE and BLEU against rouge-score and sacrebleu."""

import json
import random
import string
import sys
from statistics import fmean

import pytest
import sacrebleu
from rouge_score.rouge_scorer import RougeScorer

from support.drivers import drive

ROUGES = ["rouge1", "rouge2", "rougeL"]
WORDS = ["the", "The", "cat", "sat", "on", "a", "mat", "don't", "3.14", "1,000", "2-3", "well-known", "naïve", "日本語"]
ODD_PIECES = [
    *string.punctuation,
    *".,-7" * 6,
    *(chr(code) for code in range(sys.maxunicode) if chr(code).isspace()),
    *["-\n", "<skipped>", "&amp;", "&quot;", "&lt;", "&gt;", "&amp;lt;", "\u212a", "\u0130", "\u200b", "\0", "É"],
]


def scores(corpora):
    return json.loads(drive("generate", {"corpora": corpora}).stdout)


def random_pair(draw):
    def piece():
        return draw.choice(ODD_PIECES) if draw.random() < 0.5 else draw.choice(WORDS) + draw.choice(["", " ", " "])

    reference = [piece() for _ in range(draw.randint(0, 24))]
    noise = draw.random()
    prediction = [kept if draw.random() > noise else draw.choice(["", piece(), kept + piece()]) for kept in reference]
    return "".join(prediction), "".join(reference)


def test_rouge_and_bleu_equal_the_packages():
    draw = random.Random(0)
    corpora = [list(zip(*(random_pair(draw) for _ in range(draw.choice([1, 1, 6]))), strict=True)) for _ in range(1500)]
    corpora += [([""], [""]), ([""], ["a b"]), (["a b c d"], [""]), (["a b c"], ["a b c"]), (["a x b y"], ["a b"])]
    scorer = RougeScorer(ROUGES)
    for (predictions, references), ours in zip(corpora, scores(corpora), strict=True):
        rows = [scorer.score(*pair) for pair in zip(references, predictions, strict=True)]
        expected = {name: fmean(row[name].fmeasure for row in rows) for name in ROUGES}
        expected["bleu"] = sacrebleu.corpus_bleu(predictions, [references]).score
        assert {name: ours[name] for name in expected} == pytest.approx(expected, rel=1e-12), (predictions, references)


def test_exact_match_minds_all_but_outer_space():
    (result,) = scores([([" yes\n", "Yes", "a  b", "007", ""], ["yes\u00a0", "yes", "a b", "7", " "])])
    assert result["exact_match"] == 2 / 5


def test_no_rows_score_zero():
    assert set(scores([([], [])])[0].values()) == {0}
