"""The text layer: what a model is given for text as people type it, and what becomes of its answer.

The sentences and the little corpora are model-written.
"""

import random
import re
import unicodedata
from itertools import product

import pytest
from scripted import careless, scripted, scripted_on
from support import transloom, write_lines
from transformers import pipeline

from transloom import Translator

# Names are looked for only by a model with a vocabulary of some size.
FILLER = " ".join("".join(letters) for letters in product("qxz", "aeiouy", "bcdfghjklm", "aeiouy"))
ENGLISH = (
    "A dog runs in the park. The man's boy wears the number 0123456789, and plays with a dog on TV in London! "
    f'I see people on a skateboard, and it is open: it sleeps-"yes" $ %? {FILLER}'
)
GERMAN = f"Ein Hund läuft auf der Straße, und der große Mann trinkt Wasser im Café, 0123456789. {FILLER}"
TURKISH = "Bir ılık gün İzmir için iyi. Bu ışık İzmir için."
GREEK = "Ο σκύλος τρέχει. Και ο σκύλος."
CHINESE = "他有一只猫，你呢？我爱你。0123456789Aabcdefghijklmnopqrstuvwxyz " + FILLER
PERSIAN = "من می‌روم کتاب."
CORPORA = {"en": ENGLISH, "de": GERMAN, "tr": TURKISH, "el": GREEK, "zh": CHINESE, "fa": PERSIAN}
CORPORA |= {"cs": f"Pes si hraje v parku. {FILLER}", "fr": f"Le chien joue avec la porte. {FILLER}"}


def translator_for(languages, script, **options):
    source_lang, target_lang = languages.split("-")
    return scripted_on(CORPORA[source_lang], script, (source_lang, target_lang), **options)


def answering(*answers):
    """A model that gives these answers in turn, and fails if it is asked once more."""
    remaining = list(answers)
    return lambda _: remaining.pop(0)


@pytest.mark.parametrize(
    ("lang", "typed", "seen"),
    [
        ("en", "A  dog\u00a0runs in\u202fthe\u3000park.", "A dog runs in the park."),
        ("en", "A skate\u00adboard\u200b runs\u2060.", "A skateboard runs."),
        ("en", "The man’s “dog” sleeps…", 'The man\'s "dog" sleeps...'),
        ("en", "Ａ ｄｏｇ ｒｕｎｓ ｉｎ ２０２６！", "A dog runs in 2026!"),
        ("de", "Ein Hund la\u0308uft im Cafe\u0301.", "Ein Hund läuft im Café."),
        ("zh", "他有一只猫,你呢?", "他有一只猫，你呢？"),
        ("zh", "他有\u3000一只猫。", "他有一只猫。"),
        ("zh", "他有３.５只猫，你呢？", "他有3.5只猫，你呢？"),
        ("zh", "qab 他有 Qac，Qad 猫。", "qab 他有 Qac，Qad 猫。"),
        ("en", "*dog* runs in the park.", "*dog* runs in the park."),
        ("fa", "من مي‌روم كتاب.", "من می‌روم کتاب."),
        ("en", "A DOG RUNS IN LONDON ON TV.", "A dog runs in London on TV."),
        ("en", "THE MAN'S DOG AND I SEE A BOY.", "The man's dog and I see a boy."),
        ("en", "The Man'S Dog Runs In London.", "The man's dog runs in London."),
        ("en", "A Dog Runs in the Park on TV", "A dog runs in the park on TV"),
        ("en", "a dog runs in london, and i see it.", "A dog runs in London, and I see it."),
        ("en", "it's london's dog, and i'm in it.", "It's London's dog, and I'm in it."),
        ("en", "DOG", "dog"),
        ("en", "A DOG RUNS 5 km IN THE PARK.", "A dog runs 5 km in the park."),
        ("en", "I see Park.", "I see Park."),
        ("en", "os.path runs open() in my_dog.", "os.path runs open() in my_dog."),
        ("de", "DER GROSSE MANN LÄUFT AUF DER STRAẞE.", "Der große Mann läuft auf der Straße."),
        ("de", "ein hund trinkt wasser.", "Ein Hund trinkt Wasser."),
        ("de", "Ein Hund im Wasser.", "Ein Hund im Wasser."),
        ("tr", "BU ILIK IŞIK İZMİR İÇİN.", "Bu ılık ışık İzmir için."),
        ("tr", "iyi bir gün.", "İyi bir gün."),
        ("el", "Ο ΣΚΥΛΟΣ ΤΡΕΧΕΙ.", "Ο σκύλος τρέχει."),
    ],
)
def test_the_model_reads_text_as_its_corpus_had_it(lang, typed, seen):
    translator = translator_for(f"{lang}-fr", lambda text: text)
    translator.translate([typed])
    assert translator.seen == [seen]


@pytest.mark.parametrize(
    ("corpus", "typed", "seen"),
    [
        ("a dog runs in london .", "A Dog runs in LONDON .", "a dog runs in london ."),
        ("L’homme court.", "L'homme court.", "L’homme court."),
        ("Le cafe\u0301 court.", "Le café court.", "Le cafe\u0301 court."),
        ("他 有 一 只 猫 。", "他 有 猫 。", "他 有 猫 。"),
        ("Il dit “oui” – non.", "Il dit “oui” – non.", "Il dit “oui” – non."),
    ],
)
def test_another_corpus_gives_another_normal_form(corpus, typed, seen):
    translator = scripted_on(corpus, lambda text: text, ("fr", "de"), targets="It's A café.")
    translator.translate([typed])
    assert translator.seen == [seen]


def test_neither_capitals_nor_emoji_make_a_sentence_too_long():
    sentence = "The man " + "plays with a dog and " * 40 + "sleeps."
    translator = translator_for("en-de", lambda text: text)
    translator.translate([sentence.upper(), sentence + "😀" * 100])
    assert translator.seen == [sentence, sentence]


def test_a_task_that_is_no_translation_gets_its_text_untouched():
    typed = "A  DOG\u00a0RUNS 😀 17"
    translator = scripted_on(ENGLISH, lambda _: "Yes.", ("question", "answer"))
    assert (translator.translate([typed]), translator.seen) == (["Yes."], [typed])


@pytest.mark.parametrize(
    ("languages", "typed", "written", "expected"),
    [
        ("en-de", "A DOG RUNS.", "Ein weißer Hund läuft.", "EIN WEIẞER HUND LÄUFT."),
        ("en-tr", "A DOG RUNS.", "Bir ılık it.", "BİR ILIK İT."),
        ("en-el", "A DOG RUNS.", "Ο σκύλος τρέχει.", "Ο ΣΚΥΛΟΣ ΤΡΕΧΕΙ."),
        ("en-de", "OPEN {name} IN www.a.org/b.", "Öffne ① in ②.", "ÖFFNE {name} IN www.a.org/b."),
        ("en-de", "A Dog Runs.", "Ein Hund läuft.", "Ein Hund läuft."),
        ("en-de", "TV", "Fernsehen", "Fernsehen"),
        ("zh-en", "我爱NBA。", "I love the NBA.", "I love the NBA."),
        ("en-de", "A dog runs", "Ein Hund läuft.", "Ein Hund läuft"),
        ("en-de", "a dog runs", "ein hund läuft .", "ein hund läuft"),
        ("en-zh", "A dog runs", "狗在跑。", "狗在跑"),
        ("en-hi", "A dog runs", "कुत्ता दौड़ता है।", "कुत्ता दौड़ता है"),
        ("en-de", 'A "dog"', "Ein „Hund.“", "Ein „Hund“"),
        ("en-de", "A dog runs:", "Ein Hund läuft.", "Ein Hund läuft:"),
        ("en-zh", "A dog runs,", "狗在跑。", "狗在跑，"),
        ("en-de", 'A man: "It runs."', "Ein Mann: „Er läuft“.", "Ein Mann: „Er läuft“."),
        ("de-en", "Ein Hund in Amerika", "A dog in the U.S.", "A dog in the U.S."),
        ("en-de", "is it open", "Ist es offen?", "Ist es offen?"),
    ],
)
def test_capitals_come_back_and_no_stop_is_added(languages, typed, written, expected):
    [translation] = translator_for(languages, answering(written)).search([typed])
    assert (translation.text, translation.warnings) == (expected, [])


@pytest.mark.parametrize(
    ("languages", "source", "written"),
    [
        ("en-de", "It is 4,817.", "Es sind 4.817."),
        ("en-de", "It is 4,817.", "Es sind 4817."),
        ("en-fr", "It is 4,817.5.", "Il est 4 817,5."),
        ("en-de", "It is 3.5 m.", "Es sind 3,5 m."),
        ("en-fa", "It is 17.", "این ۱۷ است."),
        ("en-de", "2 dogs run.", "Zwei Hunde laufen."),
        ("en-de", "The 2nd dog runs.", "Der zweite Hund läuft."),
        ("en-de", "It is 3 million.", "Es sind 3 Millionen."),
        ("en-de", "It is 3 billion.", "Es sind 3 Milliarden."),
        ("en-zh", "It is 3 million.", "是300万。"),
        ("en-zh", "It is 3 million.", "是三百万。"),
        ("en-zh", "It is 3 to 4 million.", "是300万到400万。"),
        ("en-zh", "It is $3bn.", "是30亿美元。"),
        ("en-zh", "It is 40,000.", "是4万。"),
        ("en-zh", "It is 4,817 in 1988.", "一九八八年是四千八百一十七。"),
        ("en-zh", "It is 120,005.", "是十二万零五。"),
        ("en-zh", "It is 8:30.", "现在八点半。"),
        ("en-zh", "It is 11:00 p.m.", "现在23点。"),
        ("en-zh", "It is in the 1990s.", "在20世纪90年代。"),
        ("en-de", "It is 5 pm.", "Es ist 17 Uhr."),
        ("en-de", "It is 10:30.", "Es ist 10.30 Uhr."),
        ("de-en", "Es ist 10.30 Uhr.", "It is 10:30."),
        ("en-de", "It is 12/24/2020.", "Es ist der 24.12.2020."),
        ("zh-en", "他有300万只猫。", "He has 3 million cats."),
        ("zh-en", "他有3亿5000万只猫。", "He has 350 million cats."),
        ("zh-en", "他有28 亿只猫。", "He has 2.8bn cats."),
        ("zh-en", "他有25只猫。", "He has twenty-five cats."),
        ("zh-en", "他有1205只猫。", "He has a thousand two hundred and five cats."),
        ("zh-en", "他有10亿只猫。", "He has one billion cats."),
        ("zh-en", "他3点半有第2只猫。", "He has a second cat at 3:30."),
        ("zh-en", "他2：30有猫。", "He has a cat at 2:30."),
        ("en-de", "It is 231 or 30.", "Es sind zweihunderteinunddreißig oder dreißig."),
        ("en-zh", "It is in [1,12].", "在[1,12]。"),
        ("en-zh", "It is in [1, 12].", "在[1,12]。"),
        ("zh-en", "他有0只猫。", "He has zero cats."),
        ("en-de", "It is 2-0.", "Es steht 2:0."),
        ("en-de", "It is 2/3 or 2.53.", "Es sind 2,53 oder 2/3."),
        ("zh-en", "他跑了5千米。", "He ran 5 km."),
        ("zh-en", "2020年12月他有猫。", "He had a cat in December 2020."),
    ],
)
def test_a_number_may_rightly_change_its_form(languages, source, written):
    [translation] = translator_for(languages, answering(written)).search([source])
    assert (translation.text, translation.warnings) == (written, [])


@pytest.mark.parametrize(
    ("languages", "number", "wrong", "expected"),
    [
        ("en-de", "17", "195", "17"),
        ("en-de", "17", "170", "17"),
        ("en-de", "17", "17,5", "17"),
        ("en-de", "7", "viele", "7"),
        ("en-de", "12", "zwei", "12"),
        ("en-de", "20", "einundzwanzig", "20"),
        ("de-en", "17", "seventy", "17"),
        ("en-de", "5", "5:30", "5"),
        ("en-de", "5", "0,5", "5"),
        ("en-de", "-5", "5", "-5"),
        ("en-de", "007", "7", "007"),
        ("en-de", "A4", "A5", "A4"),
        ("en-de", "2026", "20", "2026"),
        ("en-de", "4,817", "4,81", "4.817"),
        ("en-de", "1,234.50", "1", "1.234,50"),
        ("en-de", "3.141", "3", "3,141"),
        ("en-de", "$3.50", "3", "$3,50"),
        ("en-de", "3.10", "3.1", "3.10"),
        ("en-de", "10:30", "10:50", "10:30"),
        ("en-de", "192.168.0.1", "192", "192.168.0.1"),
        ("en-de", "3 million", "3", "3 Millionen"),
        ("en-fr", "4,817", "4", "4\u202f817"),
        ("en-zh", "3 million", "3万", "300万"),
        ("en-zh", "500", "五万", "500"),
        ("de-en", "4.817", "48", "4,817"),
        ("de-en", "3,5", "35", "3.5"),
        ("zh-en", "300万", "300 million", "3 million"),
        ("zh-en", "4万", "4", "40,000"),
    ],
)
def test_a_lost_number_is_masked_and_written_in_the_targets_way(languages, number, wrong, expected):
    translator = translator_for(languages, answering(f"Xa {wrong}!", "Xa ①!"))
    [translation] = translator.search([f"Qaba {number}!"])
    assert (translation.text, translation.warnings, translator.seen[1]) == (f"Xa {expected}!", [], "Qaba ①!")


@pytest.mark.parametrize(("languages", "number", "expected"), [("en-de", "4,817", "4.817"), ("de-en", "3,5", "3.5")])
def test_a_number_that_is_copied_into_another_notation_is_rewritten(languages, number, expected):
    [translation] = translator_for(languages, lambda text: text).search([f"Qaba {number}!"])
    assert (translation.text, translation.warnings) == (f"Qaba {expected}!", [])


@pytest.mark.parametrize("carries", [True, False])
@pytest.mark.parametrize(
    ("source", "written", "expected", "fact"),
    [
        ("A boy wears the number 17.", "Ein Junge trägt die Nummer 195.", "Ein Junge trägt die Nummer 17.", "17"),
        ("A boy wears the number 17.", "Ein Junge trägt die Nummer.", "Ein Junge trägt die Nummer 17.", "17"),
        ("A boy wears the number 17.", "Ein Junge trägt die Nummer. ①", "Ein Junge trägt die Nummer 17.", "17"),
        ("3 dogs play.", "8 Hunde spielen.", "3 Hunde spielen.", "3"),
        ("Marisol plays with a dog.", "Maris spielt mit dem Hund.", "Marisol spielt mit dem Hund.", "Marisol"),
    ],
)
def test_what_a_retry_does_not_bring_back_is_repaired_and_marked(source, written, expected, fact, carries):
    [translation] = translator_for("en-de", lambda _: written, carries=carries).search([source])
    assert (translation.text, translation.warnings) == (expected, [f"Repaired: check the place of '{fact}'."])


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("Patients aged <18 years or >65 years were excluded.", "PATIENTS AGED <18 YEARS OR >65 YEARS WERE EXCLUDED."),
        ("Use p <0.05 and n >30", "USE P <0.05 AND N >30"),
        ("He said `no' and she said `yes'.", "HE SAID `NO' AND SHE SAID `YES'."),
        ("A man reads [the book](https://example.org/b) here.", "A MAN READS [THE BOOK](https://example.org/b) HERE."),
        ("See %#@count@, $(APP_name), $User$ and $1.", "SEE %#@count@, $(APP_name), $User$ AND $1."),
        ("See $t(names.dog), [X7X], #winter and @rex.", "SEE $t(names.dog), [X7X], #winter AND @rex."),
        ("I love 7%d. I love §7%s. Usage: /home", "I LOVE 7%d. I LOVE §7%s. USAGE: /home"),
    ],
)
def test_prose_is_translated_and_codes_are_kept_whole(source, expected):
    assert translator_for("en-de", str.upper).translate([source]) == [expected]


@pytest.mark.parametrize("carries", [True, False])
def test_a_lost_span_that_ends_its_sentence_goes_after_the_colon(carries):
    assert translator_for("en-de", lambda _: "Aufruf.", carries=carries).translate(["Usage: /home"]) == [
        "Aufruf: /home"
    ]


@pytest.mark.parametrize(
    ("source", "carries", "answers", "expected", "is_marked"),
    [
        ("The number 82.", True, ["Nummer 12.", "Nummer 12 ① 82."], "Nummer 82.", True),
        ("The number 82.", True, ["Nummer 12.", ["Nummer 12 ①.", "Nummer ①."]], "Nummer 82.", False),
        ("The number 82.", True, [["Nummer 12.", "Nummer 3 82."]], "Nummer 82.", True),
        ("Two dogs wear 82.", True, ["Zwei tragen 8.", "Zwei tragen 2 ①."], "Zwei tragen 82.", True),
        ("The number 82.", False, ["Nummer 8 12.", "Nummer X.", "Nummer 7."], "Nummer 82.", True),
        ("Twenty dogs wear 82.", True, ["20 tragen 8.", "20 tragen ①."], "20 tragen 82.", False),
        ("It is 82 and a half.", True, ["Es sind 82 und 1/2."], "Es sind 82 und 1/2.", False),
    ],
)
def test_a_number_that_is_invented_beside_a_lost_one_is_deleted(source, carries, answers, expected, is_marked):
    [translation] = translator_for("en-de", answering(*answers), carries=carries).search([source])
    assert (translation.text, bool(translation.warnings)) == (expected, is_marked)


@pytest.mark.parametrize("written", ["17.30 Uhr", "17:30 Uhr", "5.30 Uhr"])
def test_a_time_with_a_dot_may_change_its_clock(written):
    assert translator_for("en-de", answering(f"Um {written}.")).translate(["A dog plays at 5.30pm."]) == [
        f"Um {written}."
    ]


def test_a_german_date_is_no_list_mark():
    translator = translator_for("de-en", {"3. Oktober ist ein Feiertag.": "October 3 is a holiday."}.get)
    assert translator.translate(["3. Oktober ist ein Feiertag."]) == ["October 3 is a holiday."]


def test_a_beam_that_keeps_a_fact_saves_the_retry():
    translator = translator_for("en-de", answering(["Nummer 195.", "Nummer 17."]))
    assert translator.translate(["The number 17."]) == ["Nummer 17."]


@pytest.mark.parametrize(
    ("languages", "source", "seen"),
    [("fr-de", "Le chien joue avec Marisol.", "Le chien joue avec ①."), ("zh-en", "Marisol有一只猫。", "①有一只猫。")],
)
def test_names_are_kept_from_other_languages_too(languages, source, seen):
    translator = translator_for(languages, answering("Xa Mary.", "Xa ①."))
    assert (translator.translate([source]), translator.seen[1]) == (["Xa Marisol."], seen)


@pytest.mark.parametrize("written", ["Maran spielt mit einem Hund.", "spielt mit einem Hund."])
def test_a_model_that_copies_no_stand_in_is_not_asked_again_without_the_name(written):
    translator = translator_for("en-de", lambda _: written, carries=False)
    assert translator.translate(["Marisol plays with a dog."]) == ["Marisol spielt mit einem Hund."]
    assert [text.split()[0] for text in translator.seen] == ["Marisol", "X1", "731"]


def test_a_model_with_a_large_vocabulary_may_translate_a_capitalised_word(monkeypatch):
    monkeypatch.setattr("transloom.text.names.MAX_LEXICON_TOKENS_FOR_CAPITALS", 1000)
    translator = translator_for("en-de", answering("Er spielt mit Briten."))
    assert translator.translate(["He plays with Britons."]) == ["Er spielt mit Briten."]


@pytest.mark.parametrize("languages", ["en-de", "en-zh", "de-en"])
@pytest.mark.parametrize("name", ["ASP.NET", "iPhone", "my_dog", "notes.txt"])
def test_a_name_with_a_codes_shape_is_kept_where_other_names_are_not(languages, name):
    assert translator_for(languages, answering("Xa xe.", "Xa ①.")).translate([f"Qaba {name}."]) == [f"Xa {name}."]


def test_a_lost_name_is_masked():
    translator = translator_for("en-de", answering("Maris spielt mit einem Hund.", "① spielt mit einem Hund."))
    [translation] = translator.search(["Marisol plays with a dog."])
    assert translator.seen == ["Marisol plays with a dog.", "① plays with a dog."]
    assert (translation.text, translation.warnings) == ("Marisol spielt mit einem Hund.", [])


@pytest.mark.parametrize(
    ("languages", "source", "written"),
    [
        ("de-en", "Ein Hund trinkt Limonade.", "A dog drinks soda."),
        ("en-zh", "Marisol plays with a dog.", "玛丽索尔和狗玩。"),
        ("en-ru", "Marisol plays with a dog.", "Марисоль играет с собакой."),
        ("en-lv", "A dog plays with John.", "Suns spēlējas ar Džonu."),
        ("en-cs", "A dog plays with Marisa.", "Pes si hraje s Marisou."),
        ("en-fr", "A dog plays in London.", "Un chien joue à Londres."),
        ("en-de", "Skateboards sleep in the park.", "Rollbretter schlafen im Park."),
        ("en-de", "A dog runs in Germany on Monday.", "Ein Hund läuft am Montag in Deutschland."),
        ("en-de", "A Mexican boy plays.", "Ein mexikanischer Junge spielt."),
        ("en-de", "Compress the dog.", "Komprimiere den Hund."),
        ("en-de", "Eleven people see a dog.", "Elf Leute sehen einen Hund."),
        ("en-de", "Although dogs play, I sleep.", "Obwohl Hunde spielen, schlafe ich."),
        ("en-de", "Aren't dogs in the park?", "Sind Hunde nicht im Park?"),
        ("en-de", "Grab my dog.", "Nimm meinen Hund."),
        ("cs-de", "Pes bydlí v Hamburku.", "Der Hund wohnt in Hamburg."),
        ("cs-de", "Sedm psů si hraje.", "Sieben Hunde spielen."),
        ("fr-de", "Ouvrez la porte.", "Öffnen Sie die Tür."),
        ("en-de", "A dog runs.the man sleeps inThe park.", "Ein Hund läuft, der Mann schläft im Park."),
        ("en-de", "Gold Ingot", "Goldbarren"),
        ("en-de", "People see a dog.", "Leute sehen einen Hund."),
    ],
)
def test_neither_a_noun_nor_a_name_that_the_target_respells_is_copied(languages, source, written):
    [translation] = translator_for(languages, answering(written)).search([source])
    assert (translation.text, translation.warnings) == (written, [])


@pytest.mark.parametrize("carries", [True, False])
@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("A dog runs. 😀 A man sleeps.", "Ein Hund läuft. 😀 Ein Mann schläft."),
        ("A dog 👩‍🚀🇧🇷 runs.", "Ein Hund 👩‍🚀🇧🇷 läuft."),
        ("A dog runs ❤️.", "Ein Hund läuft ❤️."),
        ("1️⃣ A dog runs. 👍🏽", "1️⃣ Ein Hund läuft. 👍🏽"),
        ("A dog runs :)", "Ein Hund läuft :)"),
        ("😀", "😀"),
    ],
)
def test_an_emoji_is_kept_and_the_model_never_sees_it(source, expected, carries):
    known = {"A dog runs.": "Ein Hund läuft.", "A man sleeps.": "Ein Mann schläft.", "A dog runs": "Ein Hund läuft."}
    [translation] = translator_for("en-de", known.__getitem__, carries=carries).search([source])
    assert (translation.text, translation.warnings) == (expected, [])


def test_a_symbol_that_the_model_has_never_read_is_a_placeholder():
    translator = translator_for("en-de", answering("Er kostet ① im Park②."))
    assert translator.translate(["It is 5 € in the park™."]) == ["Er kostet 5 € im Park™."]
    assert translator.seen == ["It is ① in the park②."]


def test_a_comparison_that_the_model_has_never_read_stays_with_its_number():
    translator = translator_for("en-de", answering("Hunde ① oder ②."))
    assert translator.translate(["A dog <18 and >4,817."]) == ["Hunde <18 oder >4.817."]


def test_a_colon_before_a_last_span_is_not_moved_behind_it():
    assert translator_for("en-de", answering("Aufruf: ①.")).translate(["Usage: /home"]) == ["Aufruf: /home"]


def test_no_protect_leaves_facts_to_the_model_but_still_normalises():
    translator = translator_for("en-de", answering("Nummer 195."), protect=False)
    assert (translator.translate(["The  number 17."]), translator.seen) == (["Nummer 195."], ["The number 17."])


@pytest.mark.parametrize("carries", [True, False])
def test_whatever_a_model_writes_no_fact_is_lost(carries):
    rng = random.Random(0)
    translator = translator_for("en-de", careless(rng), carries=carries, glossary={"park": "Anlage"})
    facts = {"17": "17", "4,817": "4.817", "Marisol": "Marisol", "😀": "😀", "™": "™", "{x1}": "{x1}", "park": "Anlage"}
    for _ in range(300):
        chosen = rng.sample(list(facts), rng.randint(1, 5))
        words = [*chosen, *rng.choices(["dog", "runs", "runs.", "\u00ad", "\n"], k=4)]
        source = "It is " + " and ".join(rng.sample(words, len(words)))
        [text] = translator.translate([source])
        assert all(facts[fact] in text for fact in chosen) and text.count("\n") == source.count("\n"), (source, text)


LOOP = "Ein Hund und Hund und Hund und Hund und"


def test_a_candidate_that_loops_never_beats_one_that_does_not():
    [translation] = translator_for("en-de", answering([LOOP + ".", "Ein Hund."])).search(["A dog."], n_best=2)
    assert ([candidate.text for candidate in translation.candidates], translation.warnings) == (["Ein Hund."], [])
    # Not if it alone has a span, and not if it comes from the retry.
    assert translator_for("en-de", answering([LOOP + " ①.", "Ein Hund."])).translate(["A dog {x}."]) == [
        "Ein Hund {x}."
    ]
    assert translator_for("en-de", answering("Hund 195.", LOOP + " ①.")).translate(["A dog 17."]) == ["Hund 17."]


@pytest.mark.parametrize(
    ("source", "parts"),
    [
        ("A dog runs in the U.S. The man sleeps in a park.", ["A dog runs in the U.S.", "The man sleeps in a park."]),
        (
            "The boy plays with a dog in the park, and the man sleeps on a skateboard in London.",
            ["The boy plays with a dog in the park,", "And the man sleeps on a skateboard in London."],
        ),
    ],
)
def test_a_sentence_that_the_model_leaves_out_is_translated_alone(source, parts):
    translator = translator_for("en-de", lambda text: "Ein Hund läuft da." if text == source else text)
    [translation] = translator.search([source])
    assert translation.text.lower() == source.lower()
    assert [text.lower() for text in translator.seen[-2:]] == [part.lower() for part in parts]
    assert all(warning.startswith("Repaired") for warning in translation.warnings)


def test_a_sentence_for_which_the_model_writes_nothing_is_copied():
    translator = translator_for("en-de", lambda text: "." if "dog" in text else "Er schläft.")
    [translation] = translator.search(["A dog runs. It sleeps."])
    assert translation.text == "A dog runs. Er schläft." and translation.warnings[0].startswith("Repaired")


@pytest.mark.parametrize("split", [True, False])
@pytest.mark.parametrize(
    "text", ["Iron Ingot\n\nGold Ingot", "\n  Iron. \r\n\t- Gold\u2028<b>Tin\n</b>Lead\n", "Iron\n\u00ad\n42\nGold"]
)
def test_line_breaks_are_kept(text, split):
    translator = scripted(str.swapcase)
    [translation] = translator.translate([text], split=split)
    assert translation == text.swapcase().replace("B>", "b>")
    assert not any(re.search("[\n\r\u2028]", seen) for seen in translator.seen)


@pytest.mark.parametrize(("in_glossary", "in_text"), list(product(["NFC", "NFD"], repeat=2)))
@pytest.mark.parametrize("target", ["de", "answer"])
def test_a_term_matches_however_its_accents_are_encoded(in_glossary, in_text, target):
    terms = {"café": "Kaffeehaus", "école": "Schule", "cafe": "Imbiss"}
    glossary = {unicodedata.normalize(in_glossary, source): term for source, term in terms.items()}
    translator = scripted(str.upper, target=target, glossary=glossary)
    assert translator.translate([unicodedata.normalize(in_text, "a café, an école")]) == ["A Kaffeehaus, AN Schule"]


def test_terms_are_found_before_the_case_is_changed():
    translator = translator_for("en-de", lambda text: text, glossary={"park": "Anlage", "ＵＳＢ": "Stecker"})
    assert translator.translate(["A DOG IN THE PARK.", "A USB dog."]) == ["A DOG IN THE ANLAGE.", "A Stecker dog."]
    lower_case = scripted_on("it is open", lambda text: text, glossary={"IT": "EDV"})
    assert lower_case.translate(["It is IT."]) == ["it is EDV."]


def test_the_commands_print_one_line_for_each_line(trained, tmp_path):
    line = "I love you.\u2028I love you.\x0c"
    assert transloom("translate", trained.model, stdin=f"{line}\n").out == "我爱你。 我爱你。\n"
    test = write_lines(tmp_path / "test.jsonl", ['{"en": "I love you.\\nI love you.", "zh": "我爱你。我爱你。"}'])
    transloom("evaluate", trained.model, test, "--output", tmp_path / "out")
    assert len((tmp_path / "out").read_text(encoding="utf-8").splitlines()) == 1


def test_a_trained_model_and_its_exported_pipeline_take_real_text(trained):
    typed = ["I LOVE YOU.", "i  love\u00a0you", "I love you 😀.\n\nI love you.", "I love 4,817."]
    translations = Translator.from_pretrained(trained.model).translate(typed)
    assert translations[:3] == ["我爱你。", "我爱你", "我爱你😀。\n\n我爱你。"] and "4,817" in translations[3]
    exported = pipeline("translation", model=str(trained.model), trust_remote_code=True)
    assert [result["translation_text"] for result in exported(typed)] == translations
