import pickle
import random
import sys

import pytest
from support import process
from transformers import AutoTokenizer

from transloom.common.errors import InputError
from transloom.corpus.toy import toy_corpus
from transloom.data.tokenizer import BpeVocabulary, load_tokenizer, train_tokenizer

TEXTS = [text for pair in toy_corpus()["train"][:500] for text in pair] + ["<0x41> </s> <pad>"] * 50
AWKWARD = [
    "你好，世界！（“引号”）。", "👩‍👩‍👧 🇩🇪", "ᚠᛇᚻ 𠀀", "  two   spaces  ", "a</s>b <s> <pad> <reserved_3>", "<0x41>",
    "tab\tand\r\nbreak", "e\u0301 é ﬁ ①", "▁ Ġ", "it 's n't .", "", " ", "\ufffd", "\u00a0\u3000",
]  # fmt: skip


@pytest.fixture(scope="module")
def tokenizer():
    return load_tokenizer(train_tokenizer(TEXTS, 700).to_str())


def random_texts(count):
    rng = random.Random(0)
    ranges = [(0, 0x80), (0x20, 0x21), (0x80, 0xD800), (0x4E00, 0x4F00), (0xE000, 0x110000)]
    return ["".join(chr(rng.randrange(*rng.choice(ranges))) for _ in range(rng.randrange(30))) for _ in range(count)]


@pytest.mark.parametrize("copy", ["itself", "saved", "pickled"])
def test_any_text_round_trips(tokenizer, copy, tmp_path):
    if copy == "saved":
        tokenizer.save_pretrained(tmp_path)
        tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    elif copy == "pickled":
        tokenizer = pickle.loads(pickle.dumps(tokenizer))
    texts = AWKWARD + random_texts(500)
    vocabulary = BpeVocabulary(tokenizer.backend_tokenizer.to_str())
    assert vocabulary.encode(texts) == tokenizer(texts)["input_ids"]
    for text, ids in zip(texts, vocabulary.encode(texts), strict=True):
        assert ids[-1] == vocabulary.end_id and vocabulary.control_ids.isdisjoint(ids[:-1])
        assert tokenizer.decode(ids, skip_special_tokens=True) == text
    assert tokenizer.unk_token is None


def test_frequent_words_become_one_token(tokenizer):
    assert tokenizer.tokenize("Bob is with me.") == ["Bob", " is", " with", " me", "."]


def test_training_is_repeatable():
    assert train_tokenizer(TEXTS, 400).to_str() == train_tokenizer(TEXTS[::-1], 400).to_str()


def test_an_output_is_one_line_of_whole_characters(tokenizer):
    vocabulary = BpeVocabulary(tokenizer.backend_tokenizer.to_str())
    tokens = ["Bob", "<pad>", "<0x0A>", "<0xE4>", "<0xBD>", "<0xA0>", "<0xE4>", "<0xBD>", "<reserved_0>", ".", "</s>"]
    assert vocabulary.decode(tokenizer.convert_tokens_to_ids(tokens)) == "Bob 你."
    rng = random.Random(0)
    for _ in range(500):
        line = vocabulary.decode([rng.randrange(320) for _ in range(20)])
        assert len(line.splitlines()) <= 1 and "\ufffd" not in line and "<reserved" not in line


def test_a_vocabulary_too_small_for_the_bytes_is_refused():
    with pytest.raises(InputError, match="at least 320"):
        train_tokenizer(TEXTS, 100)


@pytest.mark.slow
def test_the_vocabulary_needs_neither_torch_nor_transformers():
    script = "import sys, transloom.data.tokenizer; print({'torch', 'transformers'} & set(sys.modules))"
    assert process(sys.executable, "-c", script).out.strip() == "set()"


def test_a_vast_vocabulary_size_learns_all_that_there_is_to_learn():
    assert train_tokenizer(TEXTS, 99_999_999_999).to_str() == train_tokenizer(TEXTS, 100_000).to_str()
