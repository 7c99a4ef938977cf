import json
import shutil

import pytest
import torch
from support import random_model, read_lines, translator_of, vocabulary_of
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from transloom import Translator
from transloom.data.tokenizer import BpeVocabulary
from transloom.storage.networks import load_model


@pytest.fixture(scope="module")
def translator(trained):
    return Translator.from_pretrained(trained.model)


@pytest.fixture(scope="module")
def sentences(trained):
    return [line.split("\t")[0] for line in read_lines(trained.corpus / "test.tsv")]


def test_one_line_for_each_text_in_order_and_blank_stays_blank(translator, sentences):
    first, second = (translator.translate([text])[0] for text in sentences[:2])
    assert first != second
    assert translator.translate(["", sentences[0], " \t", sentences[1], sentences[0]]) == ["", first, "", second, first]
    assert translator.translate([]) == []


def test_outputs_are_the_same_at_any_batch_size(translator, sentences):
    one_by_one = translator.translate(sentences, batch_size=1)
    for size in (7, 200):
        together = translator.translate(sentences, batch_size=size)
        assert sum(a == b for a, b in zip(one_by_one, together, strict=True)) >= 0.995 * len(sentences)


def test_it_agrees_with_generate(trained, translator, sentences):
    model, tokenizer = (
        AutoModelForSeq2SeqLM.from_pretrained(trained.model),
        AutoTokenizer.from_pretrained(trained.model),
    )
    ids = model.generate(**tokenizer(sentences, padding=True, return_tensors="pt"))
    theirs = tokenizer.batch_decode(ids, skip_special_tokens=True)
    assert sum(a == b for a, b in zip(theirs, translator.translate(sentences), strict=True)) >= 0.98 * len(sentences)


@pytest.mark.parametrize("favourite", ["<0x0A>", "<0xE4>", "<pad>", "<reserved_1>"])
def test_a_model_that_favours_a_bad_token_still_gives_clean_lines(trained, favourite):
    tokenizer = AutoTokenizer.from_pretrained(trained.model)
    model = random_model(vocab_size=len(tokenizer))
    bonus = 50 * torch.eye(len(tokenizer))[tokenizer.convert_tokens_to_ids(favourite)]
    model.decoder.layers[-1].feed_forward_residual.norm.bias.data += bonus @ model.output_projection.weight.data
    for line in translator_of(model, vocabulary_of(trained.model)).translate(["I love you.", "a\nb"]):
        assert not any(bad in line for bad in ("\n", "\ufffd", "<pad>", "<reserved"))


@pytest.mark.parametrize(
    ("texts", "keywords", "error", "cause"),
    [
        ("one sentence", {}, TypeError, "list of sentences"),
        (["a", None], {}, TypeError, "Sentence 2 is NoneType"),
        (["a", "word " * 3000], {"split": False}, ValueError, "Sentence 2 is longer than the limit of 2,048 tokens"),
        (["a", "half \ud83d"], {}, ValueError, "Sentence 2 holds half a character"),
        (["a"], {"beam_size": 0}, ValueError, "beam_size must be from 1"),
        (["a"], {"batch_size": 0}, ValueError, "batch_size must be at least 1"),
    ],
)
def test_bad_input_is_named(translator, texts, keywords, error, cause):
    with pytest.raises(error, match=cause):
        translator.translate(texts, **keywords)


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json", "config.json"])
def test_a_damaged_model_folder_is_named(trained, tmp_path, name):
    folder = shutil.copytree(trained.model, tmp_path / "copy")
    (folder / name).write_bytes((folder / name).read_bytes()[:100])
    with pytest.raises(ValueError, match=r"Cannot load the model .*copy"):
        Translator.from_pretrained(folder)


def test_no_id_is_assumed(trained, translator, sentences):
    """With its vocabulary reversed, so that the end token comes last but two and padding last, a model is the same."""
    network, vocabulary = load_model(trained.model)
    last = len(vocabulary) - 1
    stored = json.loads(vocabulary.serialized)
    stored["model"]["vocab"] = {token: last - token_id for token, token_id in stored["model"]["vocab"].items()}
    for added in stored["added_tokens"]:
        added["id"] = last - added["id"]
    stored["post_processor"]["special_tokens"]["</s>"]["ids"] = [last - vocabulary.end_id]
    reversed_vocabulary = BpeVocabulary(json.dumps(stored), has_placeholders=True)
    network.encoder.embedding.weight.data = network.encoder.embedding.weight.data.flip(0)
    network.config.pad_token_id = reversed_vocabulary.pad_id
    network.config.decoder_start_token_id = reversed_vocabulary.start_id

    texts, reversed_translator = [*sentences[:30], "I love {name} 鑫."], translator_of(network, reversed_vocabulary)
    assert reversed_vocabulary.pad_id == last
    assert reversed_translator.translate(texts) == translator.translate(texts)
    assert reversed_translator.rate(texts, texts) == pytest.approx(translator.rate(texts, texts), abs=1e-4)
