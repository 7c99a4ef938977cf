"""Every command with a Marian model that has learned something, and with a model of another architecture."""

import json

import pytest
from browser import launched, opened
from server import call, started
from support import read_lines, refusal, transloom, write_lines
from transformers import (
    M2M100Config,
    M2M100ForConditionalGeneration,
    MarianMTModel,
    MarianTokenizer,
    NllbTokenizer,
    T5Config,
    T5ForConditionalGeneration,
)

from transloom import Translator
from transloom.corpus.toy import toy_corpus
from transloom.storage.networks import load_model

SOURCES = [source for source, _ in toy_corpus()["test"][:60]]


def generated(folder, texts, **options):
    model, tokenizer = MarianMTModel.from_pretrained(folder), MarianTokenizer.from_pretrained(folder)
    ids = model.generate(**tokenizer(texts, padding=True, return_tensors="pt"), **options)
    return tokenizer.batch_decode(ids, skip_special_tokens=True)


@pytest.mark.parametrize("beam_size", [1, 4])
def test_translate_gives_what_generate_gives(beam_size, opus):
    printed = transloom("translate", opus, "--beam_size", beam_size, stdin="\n".join(SOURCES)).out
    assert printed.splitlines() == generated(opus, SOURCES, num_beams=beam_size)


def test_evaluate_and_rate_take_the_languages_from_the_tokenizer(opus, tiny_corpus):
    report = transloom("evaluate", opus, tiny_corpus, "--json").json()
    assert report["bleu"] > 60 and "tok:zh" in report["bleu_signature"]
    assert min(json.loads(line)["score"] for line in transloom("rate", opus, tiny_corpus).out.splitlines()) > -3


@pytest.mark.parametrize("span", ["{name}", "https://a.example/x?y=1", "%s", "Zoë", "Жан Поль", "北京", "4,817"])
def test_what_the_model_cannot_copy_takes_the_place_of_a_stand_in(span, opus):
    source = "I bought a dog for X1."
    [expected] = generated(opus, [source])
    [translation] = Translator.from_pretrained(opus).search([source.replace("X1", span)])
    assert not expected.startswith("X1") and "X1" in expected
    assert translation.text.replace(" ", "") == expected.replace("X1", span).replace(" ", "")
    assert not translation.warnings


def test_a_glossary_and_a_document(opus, tmp_path):
    glossary = write_lines(tmp_path / "terms.tsv", ["Tom\t小唐"])
    po = write_lines(tmp_path / "in.po", ['msgid "Tom loves {name}."', 'msgstr ""'])
    result = transloom("translate", opus, "--glossary", glossary, "--input", po, "--output", tmp_path / "out.po")
    assert 'msgstr "小唐爱{name}。"' in read_lines(tmp_path / "out.po") and "placeholders" not in result.err


def test_serve(opus):
    with started(opus) as server:
        status, answer = call(f"{server.url}/translate", {"q": SOURCES[0], "source": "en", "target": "zh"})
    assert (status, answer["translatedText"]) == (200, generated(opus, SOURCES[:1])[0])


def test_from_model_takes_a_marian_tokenizer(opus):
    translator = Translator.from_model(load_model(opus)[0], MarianTokenizer.from_pretrained(opus))
    assert translator.translate(SOURCES[:3]) == generated(opus, SOURCES[:3])


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_the_page_explains_sentencepiece_and_not_bpe(lang, opus, tmp_path):
    transloom("explain", opus, "Tom loves you.", "--lang", lang, "--output", tmp_path / "page.html")
    with launched() as browser, opened(browser, (tmp_path / "page.html").as_uri()) as page:
        page.wait_for_selector("#generation")
        tokens = page.locator("#tokens").inner_text()
        assert page.locator("header .translation").inner_text() == generated(opus, ["Tom loves you."])[0]
        assert "SentencePiece" in tokens and "▁Tom" in tokens and "<unk>" in tokens and "UTF-8" not in tokens
        assert "undefined" not in page.inner_text("body")


@pytest.fixture
def nllb_tokenizer():
    vocabulary = ["<s>", "<pad>", "</s>", "<unk>", "▁", *"abcdefghijklmnopqrstuvwxyz"]
    return NllbTokenizer(vocab={token: index for index, token in enumerate(vocabulary)}, merges=[])


def save(folder, model, tokenizer, monkeypatch):
    """Saves a model whose `generate` copies its source. Returns a list that fills with what it was given."""
    calls = []

    def copy_the_source(self, input_ids, **_):
        calls.append((tokenizer.convert_ids_to_tokens(input_ids[0]), self.generation_config.forced_bos_token_id))
        return input_ids

    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    monkeypatch.setattr(type(model), "generate", copy_the_source)
    return calls


def test_translate_takes_another_architecture_and_the_other_commands_name_it(opus, tiny_corpus, tmp_path, monkeypatch):
    tokenizer, t5 = MarianTokenizer.from_pretrained(opus), tmp_path / "t5"
    config = T5Config(vocab_size=len(tokenizer), d_model=8, d_kv=4, d_ff=8, num_layers=1, decoder_start_token_id=0)
    save(t5, T5ForConditionalGeneration(config), tokenizer, monkeypatch)
    printed = transloom("translate", t5, "--prefix", "Tom is ", stdin="kind.\n\na teacher.\n").out
    assert printed == "Tom is kind.\n\nTom is a teacher.\n"
    assert "Line 2 is longer than" in refusal("translate", t5, stdin="Tom\n" + "Tom " * 3000)
    assert "--prefix" in refusal("translate", t5, "--target_lang", "fr", stdin="Tom\n")
    assert "--n_best needs" in refusal("translate", t5, "--n_best", 2, stdin="Tom\n")

    languages = ["--data.source_lang", "en", "--data.target_lang", "zh"]
    for command in [
        ["fit", "--model.init_from", t5, "--data.corpus", tiny_corpus, *languages, "--run_dir", tmp_path / "run"],
        ["rate", t5, tiny_corpus],
        ["explain", t5, "Tom", "--output", tmp_path / "page.html"],
        ["export", t5, tmp_path / "out"],
        ["serve", t5],
    ]:
        assert "'t5' (T5ForConditionalGeneration)" in refusal(*command)


def test_a_model_with_language_tokens_gets_them(nllb_tokenizer, tmp_path, monkeypatch):
    sizes = {f"{stack}_{name}": 1 for stack in ("encoder", "decoder") for name in ("layers", "attention_heads")}
    config = M2M100Config(vocab_size=len(nllb_tokenizer), d_model=8, encoder_ffn_dim=8, decoder_ffn_dim=8, **sizes)
    calls = save(tmp_path, M2M100ForConditionalGeneration(config), nllb_tokenizer, monkeypatch)
    assert "--source_lang and --target_lang" in refusal("translate", tmp_path, stdin="a\n")
    assert "zho_Hans, zho_Hant" in refusal("translate", tmp_path, "--source_lang", "fr", "--target_lang", "zh")
    transloom("translate", tmp_path, "--source_lang", "fr", "--target_lang", "de", stdin="a\n")
    [(source, first_target)] = calls
    assert source[0] == "fra_Latn" and first_target == nllb_tokenizer.convert_tokens_to_ids("deu_Latn")
