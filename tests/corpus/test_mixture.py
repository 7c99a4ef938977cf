"""Several corpora in several languages: their directions, their shares, and that no held-out sentence leaks."""

import json
from itertools import permutations

import pytest
from openpyxl import Workbook
from support import corpus_report, read_lines, real_corpus, refusal, transloom, write_lines
from three_languages import LANGUAGES, sentences, write_aligned, write_community, write_table

from transloom.common.errors import InputError
from transloom.corpus.hashes import fold
from transloom.corpus.mixture import load_mixture
from transloom.corpus.report import corpus_report as report_of
from transloom.corpus.settings import MixtureSettings


def mixture_of(corpus, source_lang=LANGUAGES, target_lang=LANGUAGES, **settings):
    corpus = [item if isinstance(item, dict) else str(item) for item in corpus]
    return load_mixture(MixtureSettings(corpus=corpus, source_lang=source_lang, target_lang=target_lang, **settings))


def folded(mixture, *names):
    splits = [split for name in names for split in mixture.splits(name)]
    return {fold(text) for split in splits for texts in split.texts() for text in texts}


@pytest.fixture(scope="module")
def community(tmp_path_factory):
    return write_community(tmp_path_factory.mktemp("community"), size=900)


def test_each_corpus_gives_the_directions_that_it_has_the_right_way_round(community):
    mixture = mixture_of([community / name for name in ("smn-hsb", "smn-dsb")])
    assert set(mixture.directions) == {("smn", "hsb"), ("hsb", "smn"), ("smn", "dsb"), ("dsb", "smn")}
    for source, target in mixture.directions:
        right = {(row[source], row[target]) for row in sentences()}
        for source_of_pairs in mixture.sources():
            if source_of_pairs.direction == (source, target):
                assert set(zip(*source_of_pairs.pairs.texts(), strict=True)) <= right
    assert not mixture.passed_over


def test_a_folder_of_folders_is_read_as_their_list_is_and_devel_is_for_validation(community):
    listed = report_of(mixture_of([community / name for name in ("dsb-hsb", "smn-dsb", "smn-hsb")]))
    whole = report_of(mixture_of([community]))
    assert whole["directions"] == listed["directions"] and whole["directions"]["hsb-smn"]["validation"] == 50
    assert list(whole["passed_over"]) == [str(community / "monolingual.dsb")]


def test_one_direction_takes_the_corpora_that_have_it(community):
    mixture = mixture_of([community / "smn-dsb", community / "smn-hsb", community / "dsb-hsb/train"], "hsb", "smn")
    assert mixture.directions == [("hsb", "smn")] and len(mixture.splits("train")[0]) == 900
    assert {unread.name for unread in mixture.passed_over} == {
        str(community / "smn-dsb"),
        str(community / "dsb-hsb/train"),
    }
    assert "has no pairs of 'smn' and 'hsb'" in refusal(
        "corpus", community / "smn-dsb", "--source_lang", "smn", "--target_lang", "hsb"
    )


def test_no_held_out_sentence_is_trained_on_through_another_corpus_or_the_monolingual_text(community, tmp_path):
    text = write_lines(tmp_path / "text.txt", [row["dsb"].upper() for row in sentences()[3500:5500]])
    mixture = mixture_of([community], monolingual={"dsb": str(text)})
    held_out = folded(mixture, "validation", "test")
    assert not held_out & folded(mixture, "train")
    assert not held_out & set(map(fold, mixture.monolingual["dsb"].texts()[1]))
    assert report_of(mixture)["dropped"]["overlap"] >= 10 and len(mixture.monolingual["dsb"]) > 500


def test_the_sorbian_test_sentences_stay_out_of_every_direction():
    languages = ["de", "hsb", "dsb"]
    mixture = mixture_of([real_corpus("sorbian")], languages, languages)
    assert len(mixture.directions) == 6 and not folded(mixture, "validation", "test") & folded(mixture, "train")


def write_tmx(path, rows):
    units = ["".join(f'<tuv xml:lang="{lang}"><seg>{text}</seg></tuv>' for lang, text in row.items()) for row in rows]
    return write_lines(path, ['<tmx version="1.4"><body>', *(f"<tu>{unit}</tu>" for unit in units), "</body></tmx>"])


@pytest.mark.parametrize("name", ["all.tmx", "all.tsv", "all.jsonl", "aligned"])
def test_a_corpus_in_many_languages_gives_them_all_and_holds_out_the_same_rows_of_each(name, tmp_path):
    path, rows = tmp_path / name, sentences()[:600]
    {
        "all.tmx": lambda: write_tmx(path, rows),
        "all.tsv": lambda: write_table(path, LANGUAGES, slice(600)),
        "all.jsonl": lambda: write_lines(path, [json.dumps({"translation": row}) for row in rows]),
        "aligned": lambda: write_aligned(path, LANGUAGES, corpus=slice(600)),
    }[name]()
    mixture = mixture_of([path])
    assert set(mixture.directions) == set(permutations(LANGUAGES, 2))
    assert [len(train) for train in mixture.splits("train")] == [540] * 3
    assert len(folded(mixture, "test")) == 3 * 30 and not folded(mixture, "test") & folded(
        mixture, "train", "validation"
    )


def test_tables_and_sheets_of_two_languages_each_give_their_own(tmp_path):
    book = Workbook()
    for sheet, pair in [(book.active, ["smn", "hsb"]), (book.create_sheet(), ["dsb", "hsb"])]:
        start = 100 * LANGUAGES.index(pair[0])
        for cells in [pair, *([row[lang] for lang in pair] for row in sentences()[start : start + 100])]:
            sheet.append(cells)
    book.save(tmp_path / "book.xlsx")
    write_table(tmp_path / "more.tsv", ["dsb", "smn"], slice(500, 600))
    report = report_of(mixture_of([tmp_path]))
    assert [sizes["train"] for sizes in report["directions"].values()] == [90] * 6 and not report["warnings"]


def test_a_file_that_does_not_name_its_languages_is_refused_among_three(community, tmp_path):
    unnamed = write_lines(tmp_path / "more.tsv", [f"{row['smn']}\t{row['dsb']}" for row in sentences()[5000:5050]])
    with pytest.raises(InputError, match=r"more\.tsv does not name both of its languages"):
        mixture_of([community, unnamed])


def test_languages_that_have_only_a_test_file_are_not_trained_on_it(tmp_path):
    write_aligned(tmp_path, ["smn", "hsb"], train=slice(200))
    write_aligned(tmp_path, LANGUAGES, test=slice(200, 230))
    with pytest.raises(InputError, match="has dsb, but no direction with that source has training pairs"):
        mixture_of([tmp_path])
    with pytest.raises(InputError, match="no training pairs, only: test"):
        mixture_of([tmp_path], "smn", "dsb")


def test_a_given_split_serves_the_languages_that_it_has(community, tmp_path):
    test = write_table(tmp_path / "mine.tsv", ["hsb", "smn"], slice(5900, 5907))
    sizes = report_of(mixture_of([community], test=str(test)))["directions"]
    assert (sizes["smn-hsb"]["test"], sizes["smn-dsb"]["test"]) == (7, 60)


@pytest.mark.parametrize("temperature", [1, 2, 5])
def test_shares_follow_the_temperature(temperature, community):
    sizes = report_of(mixture_of([community], temperature=temperature))["directions"].values()
    total = sum(own["train"] ** (1 / temperature) for own in sizes)
    for own in sizes:
        assert own["share"] == pytest.approx(own["train"] ** (1 / temperature) / total, abs=0.001)


def test_a_weight_holds_for_one_corpus_of_a_direction(community, tmp_path):
    corrections = write_table(tmp_path / "corrections.tsv", ["smn", "hsb"], slice(5900, 5950))
    mixture = mixture_of([community / "smn-hsb", {"path": str(corrections), "weight": 4}], "smn", "hsb")
    assert [(len(source.pairs), source.repeats) for source in mixture.sources()] == [(900, 1), (50, 4)]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"temperature": 0.5}, "at least 1"),
        ({"source_column": "1"}, "for two languages"),
        ({"monolingual": {"fr": "x"}}, "takes a target language, and not fr"),
        ({"monolingual": {"dsb": "nowhere.txt"}}, "nowhere.txt is not there"),
    ],
)
def test_wrong_settings_are_refused(settings, cause, community):
    with pytest.raises(InputError, match=cause):
        mixture_of([community], **settings)


def test_a_language_in_two_spellings_is_one():
    settings = MixtureSettings(source_lang="[no,de,German]", target_lang=["deu", "no"])
    assert settings.directions == [("no", "de"), ("de", "no")]


def test_the_corpus_command_reports_each_direction_and_writes_what_reads_back_the_same(community, tmp_path):
    everything = (",".join(LANGUAGES),) * 2
    (tmp_path / "clean").mkdir()
    report = corpus_report(community, "--output", tmp_path / "clean" / "all.jsonl", languages=everything)
    assert corpus_report(tmp_path / "clean", languages=everything)["directions"] == report["directions"]
    assert json.loads(read_lines(tmp_path / "clean" / "all.smn-dsb.test.jsonl")[0])["translation"].keys() == {
        "smn",
        "dsb",
    }
    printed = transloom("corpus", community, "--source_lang", everything[0], "--target_lang", "dsb").out
    assert "  hsb-dsb: 890 train; " in printed


@pytest.mark.parametrize("name", ["mylang", "qaa"])
def test_a_language_with_a_name_of_ones_own_is_never_read_as_another(name, community, tmp_path):
    table = write_lines(
        tmp_path / "own.tsv", [f"smn\t{name}", *(f"{row['smn']}\t{row['dsb']}" for row in sentences()[5000:5100])]
    )
    folder = write_aligned(tmp_path / "own", ["hsb", "dsb"], train=slice(5100, 5200))
    (folder / "train.dsb").rename(folder / f"train.{name}")
    languages = ["smn", "hsb", name]
    mixture = mixture_of([community / "smn-hsb", table, folder], languages, languages)
    assert [len(train) for train in mixture.splits("train")] == [900, 90, 90]
    with pytest.raises(InputError, match="nothing for the target, 'hsb'"):
        mixture_of([table], "smn", "hsb")


def test_a_weight_holds_wherever_its_pairs_are_also_found(community, tmp_path):
    copies = write_table(tmp_path / "copies.tsv", ["smn", "hsb"], slice(200, 230))
    for weighted, size in [(community / "smn-dsb", 290), (copies, 30)]:
        item = {"path": str(weighted), "weight": 5}
        for corpus in ([item, community, weighted], [community, item]):
            mixture = mixture_of(corpus, "smn", ["hsb", "dsb"], temperature=1)
            assert [len(source.pairs) for source in mixture.sources() if source.repeats == 5] == [size]
            assert str(weighted) not in report_of(mixture)["passed_over"]


def test_a_small_language_may_have_translated_the_test_sentences_of_another(community, tmp_path):
    small = write_table(tmp_path / "small.tsv", ["smn", "dsb"], slice(50, 200))
    useless = write_table(tmp_path / "useless.tsv", ["smn", "hsb"], slice(50, 70))
    report = report_of(mixture_of([community / "smn-hsb", small, useless]))
    assert sum(report["directions"]["smn-dsb"][name] for name in ("train", "validation", "test")) == 90
    assert [warning.partition(":")[0] for warning in report["warnings"]] == [
        f"Nothing of {useless} is trained on".partition(":")[0]
    ]
