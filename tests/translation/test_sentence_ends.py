"""Where sentences end, and what is copied around them. The sentences are model-written."""

import pytest
from scripted import scripted

from transloom.text.sentences import Segment, join, sentences

# A bar stands at each end of a sentence, before any space.
TEXTS = {
    "en": [
        "A dog runs.|A man sleeps.|Use ASP.NET, os.path or System.IO.File now.",
        "A dog runs. 😀| A man sleeps.👍🏽|A cat sits! :)| It is 17.|He left.",
        "a dog runs.| a man sleeps.| he is 5.| 20 men came.",
        "Tell me.| Tom said no.| 'go' is No. 5.",
        "A DOG RUNS.| MR. SMITH SLEEPS.",
        "J. K. Rowling left the U.S.| She read Fig. 3, approx. twice.| Yahoo! Mail is big.",
        "Wait... what?| Well . . . no…| Why?!|Because a?b=1 and a != b.",
        'He said "Go."| She left (at once!) and slept.[1]| **Stop.**| "Why?", he asked.',
    ],
    "zh": [
        "他有一只猫。|2020年他想跑步。|iPhone很贵！|3个人来了?|他有３．５元.|我没有。",
        '他说："你好。"|我来了。|"再见"，他说。|“好！”的意思是《走！》吗？',
    ],
    "ja": ["「はい。」と彼は言った。|犬が走る．|猫が寝る！"],
    "ko": ['개가 뛴다.| 네.| "가자!"라고 말했다.|고양이가 잔다.'],
    "km": ["ឆ្កែរត់។| ឆ្មាដេក ។|ឆ្កែរត់។"],
    "am": ["ልጁ መጣ፡፡| ውሻው፡ሮጠ።| ልጁ መጣ::| ውሻው ሮጠ፧"],
    "my": ["သူ၏ အိမ် ကြီးသည်။| ခွေး၊ ကြောင် ရှိသည်။"],
    "bo": ["ཁྱི་དང་། ཞི་མི་ཡོད།| ཁྱི་རྒྱུག་གོ། །|ཞི་མི་ཉལ།"],
    "hi": ["डॉ. शर्मा आए।| 2020 में वह गया॥| ठीक है.| हाँ।"],
    "ur": ["وہ آیا۔| وہ گیا؟| ہاں"],
    "ar": ["جاء د. أحمد اليوم.| هل ذهب؟| نعم."],
    "hy": ["Նա եկավ:| Ես գիտեմ. նա գնաց։| Այո"],
    "el": ["Τι κάνεις;| Είμαι καλά."],
    "ru": ["Это т. е. А. С. Пушкин.| В 1990 г. он жил.| Иди! — сказал он.| Это я.| Да."],
    "de": [
        "Er wohnt im 3. Stock.| Sie feiert ihren 65. Geburtstag am 3. 10. 2020.| Er ist 17.| Peter ist älter.",
        "Er kam.| 2020 ging er z. B. zu Dr. Meier.| „Geh!“, sagte sie.| „Nein.“| Vom 3. bis 5. Mai ruht er.",
        "Er geht zum Arzt.| Sie kauft Obst, Brot usw.| Dann kommt das nun schon 37. Turnier.",
        "der hund läuft.| ein mann schläft.",
    ],
    "et": ["Ta sündis 1990. aastal.| Ta suri aastal 2020.| Vt lk. 5 ja nt. seda."],
    "cs": ["Karel IV. se narodil 14. května.| Přišel např. prof. Novák."],
    "hu": ["2020. október 3. volt a napja.| Igen."],
    "fr": ["M. Martin promène son chien.| Mme. Dupont dit : « Bonjour. »| Quoi ?| Il y en a.| Oui."],
    "es": ["¿Vienes?| ¡Sí!| La Sra. Ruiz llegó."],
}


def whole(segment):
    return segment.before + segment.text + segment.after


@pytest.mark.parametrize(("lang", "marked"), [(lang, text) for lang, texts in TEXTS.items() for text in texts])
def test_sentences_end_at_the_bars_and_nowhere_else(lang, marked):
    found = sentences(marked.replace("|", ""), lang)
    assert [whole(segment) for segment in found] == [sentence.strip() for sentence in marked.split("|")]


@pytest.mark.parametrize(
    "mark",
    [
        "a) ",
        "– ",
        "◦ ",
        "- [ ] ",
        "> * [x] ",
        "(iv) ",
        "b. ",
        "2.1. ",
        "12) ",
        "•",
        "→ ",
        "✅ ",
        "1、",
        "（二）",
        "①",
        "б) ",
    ],
)
def test_a_list_mark_is_copied_and_the_model_never_sees_it(mark):
    translator = scripted(lambda _: "Ein Hund rennt.")
    assert translator.translate([f"{mark}A dog runs."]) == [f"{mark}Ein Hund rennt."]
    assert translator.seen == ["A dog runs."]


@pytest.mark.parametrize(
    ("lang", "text", "marks"),
    [
        ("de", "3. Oktober ist ein Feiertag.", [""]),
        ("de", "3. Öffnen Sie die Datei. 4. Schließen Sie sie.", ["3. ", "4. "]),
        ("de", "d. h. er kommt.", [""]),
        ("et", "3. oktoober on püha.", [""]),
        ("en", "3. open the file", ["3. "]),
        ("en", "3.5 million came, -5 left.", [""]),
        ("zh", "三、四个人来了。", [""]),
        ("zh", "1.打开文件。2.关闭它。", ["1.", "2."]),
    ],
)
def test_a_number_is_a_list_mark_unless_it_is_a_part_of_the_sentence(lang, text, marks):
    assert [segment.before for segment in sentences(text, lang)] == marks


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A dog runs. 😀 A man sleeps.", "Hund. 😀 Mann."),
        ("A dog runs.A man sleeps.", "Hund. Mann."),
        ("<b>A dog runs.</b> A man sleeps. 🇩🇪", "<b>Hund.</b> Mann. 🇩🇪"),
    ],
)
def test_the_model_gets_each_sentence_alone(text, expected):
    translator = scripted({"A dog runs.": "Hund.", "A man sleeps.": "Mann."}.get)
    assert translator.translate([text]) == [expected]


@pytest.mark.parametrize(
    ("lang", "translations", "expected"),
    [
        ("ja", ["雨。", "晴。"], "雨、晴。"),
        ("yue", ["雨", "晴。"], "雨，晴。"),
        ("ar", ["نعم.", "لا."], "نعم، لا."),
        ("ur", ["ہاں۔", "نہیں۔"], "ہاں، نہیں۔"),
        ("hi", ["हाँ।", "नहीं।"], "हाँ, नहीं।"),
        ("am", ["መጣ፡፡", "ሮጠ።"], "መጣ፣ ሮጠ።"),
        ("my", ["ခွေး။", "ကြောင်။"], "ခွေး၊ ကြောင်။"),
        ("km", ["ឆ្កែ ។", "ឆ្មា។"], "ឆ្កែ ឆ្មា។"),
        ("de", ["Nun...", "ja."], "Nun... ja."),
        ("answer", ["雨。", "晴。"], "雨，晴。"),
    ],
)
def test_clauses_are_joined_by_the_targets_own_comma(lang, translations, expected):
    assert join([Segment("first,", goes_on=True), Segment("second.")], translations, lang) == expected
