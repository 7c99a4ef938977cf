import pytest
from support import corpus_report, read_pairs, write_lines

JSON = ['{"a": "A dog", "b": {"c": "It\'s {0}"}, "d": "Alone"}'], ['{"b": {"c": "是{0}"}, "e": "单", "a": "狗"}']
LINES = ["a=A dog", "b=It''s {0}", "d=Alone"], ["b=是{0}", "e=单", "a=狗"]


@pytest.mark.parametrize(
    ("source", "target", "contents"),
    [
        ("lang/en_us.json", "lang/zh_cn.json", JSON),
        ("locales/en/app.json", "locales/zh/app.json", JSON),
        ("app_en.arb", "app_zh.arb", JSON),
        ("messages.properties", "messages_zh_CN.properties", LINES),
    ],
)
def test_files_are_paired_by_name_and_texts_by_key(source, target, contents, tmp_path):
    for name, lines in zip((source, target), contents, strict=True):
        write_lines(tmp_path / name, lines)
    write_lines(tmp_path / "more/en/lonely.json", ['{"a": "A cat"}'])
    write_lines(tmp_path / target.replace("zh", "fr"), ["{}"])
    assert read_pairs(tmp_path, target_lang="zh") == [("A dog", "狗"), ("It's {0}", "是{0}")]
    report = corpus_report(tmp_path, languages=("en", "zh"))
    assert report["dropped"] == {"no_partner": 2}
    assert sorted(report["passed_over"].values()) == [
        "it has no partner in the other language",
        "it is in another language",
    ]


def test_a_tmx_unit_with_two_variants_of_a_language_gives_both(tmp_path):
    variants = [("en", "A dog"), ("de", "Ein Hund"), ("de", "Ein Köter")]
    unit = "".join(f'<tuv xml:lang="{lang}"><seg>{text}</seg></tuv>' for lang, text in variants)
    path = write_lines(tmp_path / "a.tmx", [f"<tmx><body><tu>{unit}</tu></body></tmx>"])
    assert read_pairs(path) == [("A dog", "Ein Hund"), ("A dog", "Ein Köter")]
