import io
import shutil
import zipfile

import docx
import pytest
from docx.oxml import parse_xml
from lxml import etree
from support import process
from translating import Rewriter, translated_file

from transloom.common.errors import InputError

NAMESPACE = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(instruction, result):
    begin, separate, end = (f'<w:r><w:fldChar w:fldCharType="{step}"/></w:r>' for step in ("begin", "separate", "end"))
    return f"{begin}<w:r><w:instrText>{instruction}</w:instrText></w:r>{separate}{run(result)}{end}"


def saved(path, *paragraphs):
    document = docx.Document()
    for content in paragraphs:
        element = parse_xml(f'<w:p xmlns:w="{NAMESPACE}" xmlns:v="urn:schemas-microsoft-com:vml">{content}</w:p>')
        document.element.body.sectPr.addprevious(element)
    document.add_table(1, 1).cell(0, 0).text = "cell"
    document.sections[0].header.paragraphs[0].text = "header"
    document.save(path)
    return path


def parts_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


SENTENCE = (
    '<w:bookmarkStart w:id="1" w:name="b"/>' + run("The b") + '<w:proofErr w:type="spellStart"/>'
    + run("ig ", '<w:lang w:val="en-GB"/>') + run("dog", "<w:b/>") + '<w:bookmarkEnd w:id="1"/>' + run(" sees ")
    + f'<w:hyperlink w:anchor="b">{run("a man", "<w:i/>")}</w:hyperlink>' + run(" on page ") + field("PAGE", "one")
    + "<w:r><w:tab/></w:r>" + field('HYPERLINK "https://example.org"', "Go")
)  # fmt: skip
TEXT_BOX = (
    '<w:r><w:pict><v:shape style="width:99pt;height:30pt"><v:textbox><w:txbxContent>'
    f"<w:p>{run('box')}</w:p></w:txbxContent></v:textbox></v:shape></w:pict></w:r>{run('beside')}"
)
WORDS = {
    "The big <1>dog</1> sees <2>a man</2> on page <3/>": "Auf Seite <3/> sieht <2>einen Mann</2> der <1>Hund</1>",
    "<5>Go</5>": "<5>Los</5>",
    "beside": "daneben",
    "box": "Kasten",
    "cell": "Zelle",
    "header": "Kopf",
}


def test_runs_are_joined_and_formatting_follows_its_words(tmp_path):
    content = translated_file(saved(tmp_path / "a.docx", SENTENCE, TEXT_BOX), "docx", Rewriter(WORDS.__getitem__))
    document = docx.Document(io.BytesIO(content))
    first = document.paragraphs[0]
    assert first.text == "Auf Seite one sieht einen Mann der Hund\tLos"
    assert [run.text for run in first.runs if run.bold] == ["Hund"]
    assert [(link.text, link.fragment, link.runs[0].italic) for link in first.hyperlinks] == [("einen Mann", "b", True)]
    assert (document.tables[0].cell(0, 0).text, document.sections[0].header.paragraphs[0].text) == ("Zelle", "Kopf")
    body = document.element.body
    assert body.xpath("//w:txbxContent//w:t/text()") == ["Kasten"]
    assert body.xpath("//w:fldChar/@w:fldCharType") == ["begin", "separate", "end"] * 2
    assert set(body.xpath("//w:r[w:t]/w:rPr/w:lang/@w:val")) == {"de-DE"} and body.xpath("//w:bookmarkEnd")


def test_a_translator_that_returns_its_input_changes_only_the_language(tmp_path):
    path = saved(tmp_path / "a.docx", SENTENCE, TEXT_BOX)
    before, after = parts_of(path.read_bytes()), parts_of(translated_file(path, "docx", Rewriter(str)))

    def without_language(content):
        root = etree.fromstring(content)
        for name in ("w:lang", "w:rPr[not(*)]"):
            for element in root.xpath(f"//{name}", namespaces={"w": NAMESPACE}):
                element.getparent().remove(element)
        return etree.tostring(root, method="c14n")

    changed = [name for name in before if before[name] != after[name]]
    assert list(before) == list(after) and changed == ["word/document.xml", "word/header1.xml"]
    assert all(without_language(before[name]) == without_language(after[name]) for name in changed)


def test_a_quoted_bookmark_stays_around_its_words_and_an_exponent_is_no_word(tmp_path):
    marked = f'<w:bookmarkStart w:id="7" w:name="dog"/>{run("the dog")}<w:bookmarkEnd w:id="7"/>'
    exponent = run("2", '<w:vertAlign w:val="superscript"/>')
    path = saved(tmp_path / "a.docx", run("See ") + marked + run(" on m") + exponent, field(" REF dog ", "the dog"))
    translator = Rewriter(str.upper)
    body = docx.Document(io.BytesIO(translated_file(path, "docx", translator))).element.body
    assert translator.seen[0] == "See <1>the dog</1> on m<2/>"
    assert body.xpath("//w:r[preceding-sibling::w:bookmarkStart and following-sibling::w:bookmarkEnd]//text()") == [
        "THE DOG"
    ]


def test_arabic_runs_from_right_to_left(tmp_path):
    path = saved(tmp_path / "a.docx", '<w:pPr><w:jc w:val="both"/></w:pPr>' + run("Dog", '<w:b/><w:u w:val="single"/>'))
    paragraph = docx.Document(
        io.BytesIO(translated_file(path, "docx", Rewriter(lambda _: "كلب"), target="ar"))
    ).paragraphs[0]
    names = [etree.QName(element).localname for element in paragraph._p.xpath(".//w:pPr/* | .//w:rPr/*")]
    assert names == ["bidi", "jc", "b", "bCs", "u", "rtl", "lang"]


def test_tracked_changes_and_a_zip_bomb_are_refused(tmp_path):
    path = saved(tmp_path / "a.docx", f'<w:ins w:id="1" w:author="a">{run("new")}</w:ins>')
    with pytest.raises(InputError, match=r"tracked changes\. Accept"):
        translated_file(path, "docx", Rewriter(str))
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros", bytes(101_000_000))
    with pytest.raises(InputError, match="expands past the limit"):
        translated_file(path, "docx", Rewriter(str))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_libreoffice_opens_the_translation(tmp_path):
    path = saved(tmp_path / "a.docx", SENTENCE, TEXT_BOX)
    (tmp_path / "b.docx").write_bytes(translated_file(path, "docx", Rewriter(WORDS.__getitem__)))
    process(
        "soffice", f"-env:UserInstallation={tmp_path.as_uri()}/profile", "--convert-to", "html", "b.docx", cwd=tmp_path
    )
    page = " ".join((tmp_path / "b.html").read_text("utf-8").split())
    assert "<b>Hund</b>" in page and 'href="https://example.org/"' in page and "Zelle" in page
