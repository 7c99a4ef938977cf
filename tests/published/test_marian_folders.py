"""A Marian folder, in each of OPUS-MT's layouts, against transformers' own classes."""

import pickle
import shutil

import marian
import pytest
import torch
from hub_stand_in import hub
from support import COMMAND, process, read_json, refusal, transloom, write_lines
from transformers import MarianMTModel, MarianTokenizer, pipeline

from transloom import Trace, Translator, TransloomForConditionalGeneration
from transloom.common.errors import InputError
from transloom.corpus.toy import toy_corpus
from transloom.search.policy import SearchPolicy
from transloom.search.torch_backend import TorchBackend
from transloom.storage.networks import load_model

PAIRS = toy_corpus()["train"][:300]
HARD_TEXT = [
    "", " ", "  I  love\tyou. ", "I love 你 and Zoë, ½ of ™ ﬁsh…", "ＴＯＭ　ｉｓ　ｋｉｎｄ",
    "e\u0301 \u200b\ufeff \x00x", "🦚👩‍👩‍👧 ▁Tom", "他爱你？鑫龘𠮷", "a\nb\r\nc",
    "x" * 700, "Tom >>deu<< is", "<b>%s</b> https://a.example/?q=1",
]  # fmt: skip
TAGS = [">>cmn_Hans<<", ">>deu<<", ">>cmn_Hant<<", ">>cmn<<", ">>pob<<"]
LAYOUTS = {
    "shared": ({}, {}),
    "tags": ({"tags": TAGS, "languages": ("en", "mul")}, {"activation_function": "relu"}),
    "two vocabularies": ({"separate": True}, {"scale_embedding": False}),
    "two tables": ({"separate": True}, {"share_encoder_decoder_embeddings": False, "decoder_vocab_size": 500}),
}


def write(folder, tokenizer_settings=None, model_settings=None):
    tokenizer = marian.write_tokenizer(folder, PAIRS, **tokenizer_settings or {})
    model = marian.new_model(tokenizer, **marian.SMALL, **model_settings or {})
    return marian.write_model(folder, marian.scramble(model))


@pytest.fixture(scope="module", params=LAYOUTS)
def folder(request, tmp_path_factory):
    return write(tmp_path_factory.mktemp("marian") / "model", *LAYOUTS[request.param])


@pytest.fixture
def plain(tmp_path):
    return write(tmp_path / "model")


def edit_config(folder, name="config.json", **changes):
    marian.write_json(folder / name, read_json(folder / name) | changes)


def test_the_logits_are_marians(folder):
    network, _ = load_model(folder)
    sources, targets = map(list, zip(*PAIRS[:16], strict=True))
    batch = MarianTokenizer.from_pretrained(folder)(sources, text_target=targets, padding=True, return_tensors="pt")
    assert type(network) is TransloomForConditionalGeneration
    expected = MarianMTModel.from_pretrained(folder)(**batch).logits
    torch.testing.assert_close(network(**batch).logits, expected, atol=1e-4, rtol=0)


def test_the_ids_and_the_text_are_marian_tokenizers(folder):
    _, vocabulary = load_model(folder)
    tokenizer = MarianTokenizer.from_pretrained(folder)
    encoded = vocabulary.encode(HARD_TEXT, "target")
    assert vocabulary.encode(HARD_TEXT) == tokenizer(HARD_TEXT).input_ids
    assert encoded == tokenizer(text_target=HARD_TEXT).input_ids
    assert list(map(vocabulary.decode, encoded)) == tokenizer.batch_decode(encoded, skip_special_tokens=True)
    assert vocabulary.encode(["a </s> b <pad>"])[0].count(0) == 1  # a user's text stays text


def test_the_greedy_output_is_generates(folder):
    network, vocabulary = load_model(folder)
    sources = vocabulary.encode([source for source, _ in PAIRS[:12]])
    policy = SearchPolicy(vocabulary.start_id, vocabulary.end_id, vocabulary.banned_ids, beam_size=1)
    stock = MarianMTModel.from_pretrained(folder)
    for source, [hypothesis] in zip(sources, TorchBackend(network).search(sources, policy, 12), strict=True):
        options = {"num_beams": 1, "max_length": 1 + policy.length_limit(source), "forced_eos_token_id": None}
        for model in (stock, network):
            assert model.generate(torch.tensor([source]), **options)[0, 1:].tolist() == hypothesis.ids


def test_import_then_export_gives_back_the_same_model(folder, tmp_path):
    transloom("export", folder, tmp_path / "hub")
    transloom("export", tmp_path / "hub", tmp_path / "stock", "--format", "stock")
    original, exported = (MarianMTModel.from_pretrained(path) for path in (folder, tmp_path / "stock"))
    torch.testing.assert_close(exported.state_dict(), original.state_dict(), atol=0, rtol=0)
    assert exported.generation_config.bad_words_ids == original.generation_config.bad_words_ids
    for path in [*folder.glob("*.spm"), *folder.glob("*vocab.json"), folder / "tokenizer_config.json"]:
        assert (tmp_path / "stock" / path.name).read_bytes() == path.read_bytes()
    assert "license: cc-by-4.0" in (tmp_path / "stock" / "README.md").read_text("utf-8")


@pytest.mark.parametrize("format_name", ["hub", "stock", "ctranslate2"])
def test_every_export_computes_the_same(format_name, folder, tmp_path):
    transloom("export", folder, tmp_path / "out", "--format", format_name)
    original, exported = (Translator.from_pretrained(path) for path in (folder, tmp_path / "out"))
    sources, targets = zip(*PAIRS[:5], strict=True)
    expected = original.rate(sources, targets, target_lang="zh")
    assert exported.rate(sources, targets, target_lang="zh") == pytest.approx(expected, abs=1e-4)
    options = {"beam_size": 1, "target_lang": "zh", "split": False}
    assert exported.translate(sources, **options) == original.translate(sources, **options)


def test_explain_names_each_sides_tokens(folder):
    trace = Trace.from_pretrained(folder, "I love you.", target="我爱你。", target_lang="zh")
    assert "".join(trace.source_tokens).endswith("▁I▁love▁you.</s>")
    assert "".join(trace.target_tokens) == "▁我爱你。</s>"


def test_weights_in_16_bits_and_the_first_models_missing_search_settings(plain):
    expected = Translator.from_pretrained(plain).rate(*zip(*PAIRS[:3], strict=True))
    weights = torch.load(plain / "pytorch_model.bin")
    torch.save({name: weight.half() for name, weight in weights.items()}, plain / "pytorch_model.bin")
    edit_config(plain, dtype="float16")
    (plain / "generation_config.json").unlink()
    assert load_model(plain)[0].dtype == torch.float32
    assert Translator.from_pretrained(plain).rate(*zip(*PAIRS[:3], strict=True)) == pytest.approx(expected, abs=0.02)


class _Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("save", [torch.save, lambda value, path: path.write_bytes(pickle.dumps(value, protocol=2))])
def test_nothing_from_the_folder_is_run(save, plain, tmp_path):
    (plain / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')", encoding="utf-8")
    edit_config(plain, auto_map={"AutoModelForSeq2SeqLM": "custom.Model", "AutoConfig": "custom.Config"})
    transloom("translate", plain, "--trust_remote_code", stdin="I love you.\n")
    save({"weights": _Payload(tmp_path / "ran")}, plain / "pytorch_model.bin")
    assert "holds more than weights" in refusal("translate", plain, stdin="I love you.\n")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["source.spm", "target.spm", "vocab.json", "pytorch_model.bin"])
@pytest.mark.parametrize("content", [None, b"", b"version https://git-lfs.github.com/spec/v1\n", b"[1]"])
def test_a_missing_or_damaged_file_is_named(name, content, plain):
    (plain / name).unlink()
    if content is not None:
        (plain / name).write_bytes(content)
    assert name in refusal("translate", plain, stdin="I love you.\n")


def test_another_models_vocabulary_is_refused(plain, tmp_path):
    marian.write_tokenizer(tmp_path / "other", PAIRS[:20])
    shutil.copy(tmp_path / "other" / "vocab.json", plain)
    assert "pad_token_id" in refusal("translate", plain, stdin="I love you.\n")


def test_a_marian_model_that_ours_cannot_express_is_only_translated_with(tmp_path):
    folder = write(tmp_path / "model", model_settings={"decoder_ffn_dim": 16})
    assert "encoder_ffn_dim and decoder_ffn_dim differ" in refusal("export", folder, tmp_path / "out")
    assert transloom("translate", folder, stdin="I love you.\n").out.count("\n") == 1


def test_added_tokens_are_left_to_transformers(plain, tmp_path):
    model, tokenizer = MarianMTModel.from_pretrained(plain), MarianTokenizer.from_pretrained(plain)
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "saved")
    assert load_model(tmp_path / "saved")[1].fingerprint() == load_model(plain)[1].fingerprint()
    tokenizer.add_tokens(["Transloom"])
    tokenizer.save_pretrained(tmp_path / "saved")
    assert "added tokens, such as Transloom" in refusal("export", tmp_path / "saved", tmp_path / "out")


def test_learned_positions_are_refused(plain):
    weights = torch.load(plain / "pytorch_model.bin")
    weights["model.decoder.embed_positions.weight"].normal_()
    torch.save(weights, plain / "pytorch_model.bin")
    assert "positions" in refusal("translate", plain, stdin="I love you.\n")


@pytest.mark.slow
def test_a_hub_id_works(plain, tmp_path):
    repositories = {"Helsinki-NLP/opus-mt-en-zh": {path.name: path.read_bytes() for path in plain.iterdir()}}
    with hub(repositories, tmp_path / "cache") as env:
        result = process(*COMMAND, "translate", "Helsinki-NLP/opus-mt-en-zh", stdin=b"I love you.\n", env=env)
    assert result.out == transloom("translate", plain, stdin="I love you.\n").out


def tags_seen(translator, monkeypatch):
    """Returns a list that fills with the first token of each source that a model is given."""
    seen, model = [], translator._model
    search = model.backend.search

    def watched(sources, *rest):
        seen.extend(model.vocabulary.tokens_of(source[0] for source in sources))
        return search(sources, *rest)

    monkeypatch.setattr(model.backend, "search", watched)
    return seen


@pytest.mark.parametrize(
    ("own", "asked", "tag"),
    [
        ("zho", None, ">>cmn_Hans<<"),
        ("zho", "zh-TW", ">>cmn_Hant<<"),
        ("mul", "German", ">>deu<<"),
        ("mul", "cmn", ">>cmn<<"),
        ("gmw", "pob", ">>pob<<"),
        ("gmw", ">>deu<<", ">>deu<<"),
    ],
)
def test_the_target_language_chooses_the_tag(own, asked, tag, tmp_path, monkeypatch):
    translator = Translator.from_pretrained(write(tmp_path / "model", {"tags": TAGS, "languages": ("eng", own)}))
    seen = tags_seen(translator, monkeypatch)
    translator.translate(["I love you. He is kind."], target_lang=asked)
    assert len(seen) >= 2 and set(seen) == {tag}


def test_a_line_may_bring_its_tag_and_otherwise_a_choice_is_demanded(tmp_path, monkeypatch):
    folder = write(tmp_path / "model", *LAYOUTS["tags"])
    translator = Translator.from_pretrained(folder)
    seen = tags_seen(translator, monkeypatch)
    translations = translator.translate([">>deu<< I love you.", "", ">>pob<< I love you."])
    assert list(dict.fromkeys(seen)) == [">>deu<<", ">>pob<<"]
    assert translations[:2] == [*translator.translate(["I love you."], target_lang="de"), ""]
    typed = [">>deu<< I love you.", ">>deu<<I"]
    assert load_model(folder)[1].encode(typed) == MarianTokenizer.from_pretrained(folder)(typed).input_ids

    assert "--target_lang: cmn, cmn_Hans, cmn_Hant, deu, pob" in refusal("translate", folder, stdin="Hello.\n")
    assert "but not fr" in refusal("translate", folder, "--target_lang", "fr", stdin="Hello.\n")
    assert "--target_lang" in refusal("serve", folder)
    with pytest.raises(InputError, match="translates en to de, not fr to de"):
        translator.translate(["Hello."], source_lang="fr", target_lang="de")


def test_the_other_commands_and_the_pipeline_find_the_direction(plain, tmp_path):
    folder = write(tmp_path / "tagged", *LAYOUTS["tags"])
    po = write_lines(tmp_path / "in.po", ['msgid "I love you."', 'msgstr ""'])
    assert "Choose one with --target_lang" in refusal("translate", folder, "--input", po)
    corpus = write_lines(tmp_path / "test.tsv", map("\t".join, PAIRS[:4]))
    assert "On all 4 pairs" in transloom("evaluate", folder, corpus, "--against", plain, "--beam_size", 1).out

    transloom("export", folder, tmp_path / "hub")
    translate = pipeline("translation", model=str(tmp_path / "hub"), trust_remote_code=True, num_beams=1)
    [expected] = Translator.from_pretrained(folder).translate(["I love you."], target_lang="de", beam_size=1)
    for result in (translate(" >>deu<< I love you."), translate("I love you.", tgt_lang="de")):
        assert result[0]["translation_text"][:30] == expected[:30]  # generate() puts </s> at the length limit


def test_a_model_that_names_no_languages_still_keeps_spans(plain):
    (plain / "tokenizer_config.json").unlink()
    assert "{name}" in transloom("translate", plain, stdin="I love {name}.\n").out
    assert "does not name its languages" in refusal("serve", plain)
