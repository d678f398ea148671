"""Papers whose authors differ only in their rates of a few common words. Topics are independent of the authors."""

import textwrap

import numpy as np
import pandas as pd

from examples.federalist import TABLE_PATH

MARKER_WORDS = {"upon": (6, 0.5), "there": (6, 2), "on": (4, 12), "by": (8, 15)}
"""The rates in 1,000 words of Hamilton and of Madison."""
_TOPIC_COUNT = 12
_WORDS_PER_TOPIC = 150
_COMMON_FRACTION = 0.6


def generate_papers(seed: int, word_count: int) -> pd.DataFrame:
    """Return `text` and `label`, indexed by paper, with the labels of the Federalist. Madison writes the disputed."""
    random = np.random.default_rng(seed)
    table = pd.read_csv(TABLE_PATH, index_col="paper")
    common_rates = table.drop(columns=["label", *MARKER_WORDS]).mean()
    common_rates *= 1000 * _COMMON_FRACTION / common_rates.sum()
    letters = list("abcdefghijklmnopqrstuvwxyz")
    topics = [["".join(random.choice(letters, 7)) for _ in range(_WORDS_PER_TOPIC)] for _ in range(_TOPIC_COUNT)]
    topic_rates = 1 / np.arange(5, 5 + _WORDS_PER_TOPIC)
    topic_rates *= 1000 * (1 - _COMMON_FRACTION) / topic_rates.sum()
    texts = []
    for label in table.label:
        marker_rates = [rates[label != "Hamilton"] for rates in MARKER_WORDS.values()]
        words = [*MARKER_WORDS, *common_rates.index, *topics[random.integers(_TOPIC_COUNT)]]
        rates = np.concatenate([marker_rates, common_rates, topic_rates])
        clauses = random.choice(words, (word_count // 10, 10), p=rates / rates.sum())
        texts.append(textwrap.fill(", ".join(map(" ".join, clauses)) + "."))
    return pd.DataFrame({"text": texts, "label": table.label})


def write_book(papers: pd.DataFrame) -> str:
    """Return `papers` as plain text, each under a heading that names its author."""
    salutation = "To the People of the State of New York:"
    return "".join(
        f"FEDERALIST No. {number}\n\n{label.upper()}\n\n{salutation}\n\n{text}\n\nPUBLIUS.\n\n"
        for number, text, label in papers.itertuples()
    )
