"""The way of spans through a model without placeholders, which is a function of the test's own here."""

import random

import pytest
from scripted import careless, scripted


def translated(source, answers, **options):
    """The model gives the answer that belongs to what it reads, and fails on anything else."""
    [translation] = scripted(answers.__getitem__, carries=False, **options).search([source])
    return translation.text, translation.warnings


@pytest.mark.parametrize(
    ("source", "answers", "expected"),
    [
        ("Open {a} now.", {"Open {a} now.": "Jetzt {a} öffnen."}, "Jetzt {a} öffnen."),
        ("Open {a} now.", {"Open {a} now.": "Jetzt öffnen.", "Open X1 now.": "Jetzt x 1 auf."}, "Jetzt {a} auf."),
        ("Open {a}.", {"Open {a}.": "Öffne {b}.", "Open X1.": "X1 öffnen X1."}, "{a} öffnen."),
        ("Open {a}.", {"Open {a}.": "Auf.", "Open X1.": "X12 auf.", "Open 731.": "731 auf."}, "{a} auf."),
        ("Open {a} in X1.", {"Open {a} in X1.": "In X1.", "Open X2 in X1.": "In X1 X2 auf."}, "In X1 {a} auf."),
        (
            "Open <b>it</b>, {a}.",
            {"Open <b>it</b>, {a}.": "Öffne es.", "Open X1 it X2, X3.": "X3, öffne X1 es X2."},
            "{a}, öffne <b>es</b>.",
        ),
        ("Open {a} or {b}.", {"Open {a} or {b}.": "Auf.", "Open X1 or X2.": "X3 Auf X2X1."}, "Auf {b} {a}."),
        ("Open {a} 300.", {"Open {a} 300.": "Auf 300.", "Open X1 300.": "Auf 300 X1."}, "Auf 300 {a}."),
        ("It is 82.", {"It is 82.": "Es ist 28.", "It is X1.": "X1 ist es."}, "82 ist es."),
    ],
)
def test_a_span_that_the_model_loses_goes_in_as_a_stand_in(source, answers, expected):
    assert translated(source, answers) == (expected, [])


@pytest.mark.parametrize(
    "typed",
    ["5 m²", "Acme™", "20°C", "H<sub>2</sub>O", "<b>dog</b>s", "file_{n}.txt", "{n}th", "5{unit}", "(<i>a b</i>)"],
)
def test_a_stand_in_leaves_no_spaces_behind(typed):
    def copies_only_stand_ins(text):
        return "Nichts hier." if "{" in text or "<" in text else text

    assert scripted(copies_only_stand_ins, carries=False).translate([f"It is {typed} now."]) == [f"It is {typed} now."]


def test_what_a_model_writes_for_a_stand_in_that_it_loses_never_stays():
    answers = {"Open {a} now.": "Öffne a.", "Open X1 now.": "Öffne Xylofon.", "Open 731 now.": "Öffne 13."}
    text, warnings = translated("Open {a} now.", answers | {"Open now.": "Öffne jetzt."})
    assert text == "Öffne {a} jetzt." and warnings == ["Repaired: check the place of '{a}'."]


def test_a_span_that_the_model_only_garbles_keeps_its_place_if_no_stand_in_comes_through():
    answers = {"Open {a} now.": "Öffne es jetzt {b}.", "Open X1 now.": "Öffne es.", "Open 731 now.": "Öffne es."}
    assert translated("Open {a} now.", answers)[0] == "Öffne es jetzt {a}."


def test_a_term_that_the_model_does_not_use_takes_a_stand_ins_place():
    answers = {"Open the file now.": "Öffne die Akte.", "Open the X1 now.": "Die X1 jetzt öffnen."}
    assert translated("Open the file now.", answers, glossary={"file": "Datei"}) == ("Die Datei jetzt öffnen.", [])


@pytest.mark.parametrize("seed", range(30))
def test_a_careless_model_leaves_no_stand_in_and_loses_no_span(seed):
    translator = scripted(careless(random.Random(seed)), carries=False)
    [text] = translator.translate(["Open {a} and https://a.example/b with 82 <i>files</i> now."])
    assert all(text.count(span) == 1 for span in ("{a}", "https://a.example/b", "<i>", "</i>"))
    assert "X" not in text and "73" not in text
