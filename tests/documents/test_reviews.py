"""A new PO or XLIFF file never replaces what a person has translated."""

import pytest
from support import refusal, transloom, write_lines

ENTRY = 'msgid "{}"\nmsgstr "{}"\n'
UNIT = '<trans-unit id="1"><source>{}</source><target>{}</target></trans-unit>'
XLIFF = '<xliff version="1.2"><file source-language="en" target-language="{}"><body>{}</body></file></xliff>'


def catalogue(path, translation, language="zh"):
    if path.suffix == ".xlf":
        return write_lines(path, [XLIFF.format(language, UNIT.format("I love you.", translation))])
    return write_lines(path, [ENTRY.format("", f"Language: {language}\\n"), ENTRY.format("I love you.", translation)])


@pytest.mark.parametrize("suffix", [".po", ".xlf"])
@pytest.mark.parametrize("language", ["zh", "fr"])
def test_reviewed_translations_are_not_replaced(suffix, language, trained, tmp_path):
    template, output = catalogue(tmp_path / f"t{suffix}", ""), catalogue(tmp_path / f"zh{suffix}", "爱你哟。", language)
    before = output.read_bytes()
    for source in (template, write_lines(tmp_path / "text", ["I love you."])):
        message = refusal("translate", trained.run, "--input", source, "--output", output)
        assert "reviewed translations" in message and (language == "fr" or "msgmerge" in message)
    assert "only translate writes" in refusal("evaluate", trained.run, "--output", output)
    assert output.read_bytes() == before


@pytest.mark.parametrize("suffix", [".po", ".xlf"])
def test_our_own_output_and_a_merged_file_may_be_written_again(suffix, trained, tmp_path):
    template, output = catalogue(tmp_path / f"t{suffix}", ""), tmp_path / f"zh{suffix}"
    for _ in range(2):
        assert (
            "marked for review: 1." in transloom("translate", trained.run, "--input", template, "--output", output).err
        )
    merged = catalogue(tmp_path / f"merged{suffix}", "爱你哟。")
    transloom("translate", trained.run, "--input", merged, "--output", catalogue(output, "爱你哟。"))
    assert "爱你哟。" in output.read_text("utf-8")
