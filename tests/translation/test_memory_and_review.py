import logging

import pytest
from scripted import scripted
from support import write_lines

from transloom.common.errors import InputError
from transloom.corpus.settings import ReadSettings
from transloom.text.spans import MARK
from transloom.translation.glossary_file import load_glossary
from transloom.translation.memory import Memory
from transloom.translation.memory_file import load_memory
from transloom.translation.results import Candidate, Translation
from transloom.translation.review import Review

SETTINGS = ReadSettings(source_lang="en", target_lang="de")


def test_a_memory_serves_whole_texts_and_their_sentences():
    memory = Memory([("It has 17 {x}.", "Mein {x}."), ("Go. Now.", "Ab!"), ("A <1>dog</1> runs", "<1>Er</1> läuft")])
    translator = scripted(str.upper).with_memory(memory)
    texts = ["A cat. It has 17  {x}.", "Go. Now.", "go. now.", f"A <{MARK}1>dog</{MARK}1> runs"]
    results = translator.search(texts)
    assert [(result.text, result.is_reused) for result in results] == [
        ("A CAT. Mein {x}.", True),
        ("Ab!", True),
        ("GO. NOW.", False),
        (f"<{MARK}1>Er</{MARK}1> läuft", True),
    ]
    assert results[0].weakest == Candidate("A CAT.", -1.0) and results[1].weakest is None


def test_the_last_memory_wins_then_the_latest_then_the_commonest(tmp_path):
    def unit(source, target, date):
        variants = f'<tuv xml:lang="en"><seg>{source}</seg></tuv><tuv xml:lang="de"><seg>{target}</seg></tuv>'
        return f'<tu changedate="{date}0101T000000Z">{variants}</tu>'

    units = [unit("a", "neu", 2026), unit("a", "alt", 2020), unit("a", "alt", 2021), unit("b", "erst", 2026)]
    first = write_lines(tmp_path / "first.tmx", ["<tmx><body>", *units, "</body></tmx>"])
    last = write_lines(
        tmp_path / "last.tsv", ["b\tzuletzt", "c\toft", "c\toft", "c\tselten", "d\tfalsch", "d\trichtig"]
    )
    memory = load_memory([str(first), str(last)], SETTINGS)
    assert [memory.find(source) for source in "abcd"] == ["neu", "zuletzt", "oft", "richtig"]

    dated = write_lines(tmp_path / "dated.csv", ["en,de,date", "a,neu,2026-02-01", "a,alt,2026-01-02"])
    assert load_memory([str(dated)], SETTINGS).find("a") == "neu"
    write_lines(dated, ["en,de,date", "a,neu,01/02/2026", "a,alt,02/01/2026"])
    with pytest.raises(InputError, match="line 2: the date '01/02/2026'"):
        load_memory([str(dated)], SETTINGS)


def test_repaired_sentences_come_first_and_warnings_are_capped(caplog):
    review = Review()
    caplog.set_level(logging.INFO, "transloom")
    for line in range(1, 31):
        warnings = [f"It has {line} faults."] + ["Repaired: check the place of 'x'."] * (line == 2)
        candidate = Candidate(f"Satz {line}", -line)
        review.add(f"Line {line}", Translation([candidate], warnings, weakest=candidate))
    review.log_summary("Lines")
    assert caplog.text.count("faults") == 11 and "20 more like this: It has … faults." in caplog.text
    listed = [message.split(":")[1] for message in caplog.messages if message.startswith("  ")]
    assert listed == [f" Satz {line}" for line in (2, 30, 29, 28, 27, 26)]


@pytest.mark.parametrize("above", [1, 6])
def test_a_glossary_without_a_header_keeps_its_first_rows(above, tmp_path):
    rows = [f"term{'s' * count},Wort" for count in range(above)] + ["English,Deutsch", "dog,Hund"]
    glossary = load_glossary(write_lines(tmp_path / "terms.csv", rows), SETTINGS)
    assert [term.translation for term in glossary.find("term English dog")] == ["Wort", "Deutsch", "Hund"]


def test_a_glossary_may_be_a_flat_json_object(tmp_path):
    glossary = load_glossary(write_lines(tmp_path / "terms.json", ['{"dog": "Hund", "cat": "Katze"}']), SETTINGS)
    assert [term.translation for term in glossary.find("cat dog")] == ["Katze", "Hund"]
