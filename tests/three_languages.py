"""A toy grammar in three made-up languages, which borrow the codes of languages that no identifier knows.

"hsb" and "dsb" are close relatives: they share a word order, and differ by a few sounds. "smn" puts its verb last.
"""

import random
from functools import cache

from support import write_lines

LANGUAGES = ["smn", "hsb", "dsb"]
ALL = "[smn,hsb,dsb]"
SMALL_MODEL = [
    "--model.d_model", 64, "--model.d_ff", 128, "--model.encoder_layers", 2, "--model.decoder_layers", 1,
    "--model.learning_rate", 0.01, "--data.vocab_size", 600, "--data.batch_tokens", 512, "--data.noise_rate", 0.1,
]  # fmt: skip


def _words(seed, consonants, vowels, count=34):
    rng, words = random.Random(seed), {}
    while len(words) < count:
        words["".join(rng.choice(consonants) + rng.choice(vowels) for _ in range(rng.choice([2, 2, 3])))] = None
    return list(words)


_HSB = _words(1, "hwčrbl", "oěu")
WORDS = {
    "smn": _words(0, "ktmnvj", "aiä"),
    "hsb": _HSB,
    "dsb": [word.translate(str.maketrans("hčrě", "gśšy")) + "s" for word in _HSB],
}
NOUNS, ADJECTIVES, VERBS = range(16), range(16, 26), range(26, 34)


@cache
def sentences():
    """Returns 6,000 different sentences, each as its text in every language."""
    rng, found = random.Random(0), {}
    while len(found) < 6000:
        subject, object_ = ([rng.choice(ADJECTIVES)] * rng.randint(0, 1) + [rng.choice(NOUNS)] for _ in range(2))
        verb = [rng.choice(VERBS)]
        orders = {"smn": subject + object_ + verb, "hsb": subject + verb + object_, "dsb": subject + verb + object_}
        row = {lang: " ".join(WORDS[lang][word] for word in order).capitalize() + "." for lang, order in orders.items()}
        found[row["smn"]] = row
    return list(found.values())


def write_aligned(folder, languages, **splits):
    """Each split is given as a slice of the sentences."""
    for split, rows in splits.items():
        for lang in languages:
            write_lines(folder / f"{split}.{lang}", [row[lang] for row in sentences()[rows]])
    return folder


def write_table(path, languages, rows):
    return write_lines(
        path, ["\t".join(languages), *("\t".join(row[lang] for lang in languages) for row in sentences()[rows])]
    )


def write_community(folder, size=1500):
    """Three corpora of unequal sizes, whose training pairs hold some of each other's held-out sentences."""
    write_aligned(
        folder / "smn-hsb", ["smn", "hsb"], train=slice(200, 200 + size), devel=slice(50), test=slice(50, 110)
    )
    write_aligned(
        folder / "smn-dsb",
        ["smn", "dsb"],
        train=slice(100, 100 + size // 3),
        devel=slice(4000, 4050),
        test=slice(4050, 4110),
    )
    write_aligned(folder / "dsb-hsb", ["dsb", "hsb"], train=slice(4100, 4100 + size))
    write_lines(folder / "monolingual.dsb", [row["dsb"] for row in sentences()[3000:4020]])
    return folder
