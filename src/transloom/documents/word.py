"""Word's .docx: a zip archive of XML parts, of which the body, the headers, the footers and the notes have text."""

import io
import re
import zipfile

from lxml import etree

from transloom.common.errors import InputError
from transloom.common.files import MAX_WHOLE_BYTES, File, check_expansion, reading
from transloom.corpus.readers.xml import Element, name_of, whole_tree
from transloom.corpus.settings import ReadSettings

from .document import Document, DocumentSettings
from .passage import TranslatedPassage
from .word_paragraphs import Paragraph
from .word_properties import attribute_of, set_language

MAX_UNPACKED_BYTES = 1_000_000_000

_CONTENT_TYPES = "[Content_Types].xml"
_PART_WITH_TEXT = re.compile(r"wordprocessingml\.(document\.main|header|footer|footnotes|endnotes)\+xml")
_TRACKED_CHANGES = ("ins", "del", "moveFrom", "moveTo", "rPrChange", "pPrChange", "cellIns", "cellDel")


class WordDocument(Document):
    """Each paragraph is a passage, wherever it is: in a table or a text box too. Other parts are copied as they are."""

    def __init__(self, file: File, settings: DocumentSettings) -> None:
        self._file, self._target_lang = file, settings.target_lang
        self._trees = {name: _read_part(file, name) for name in _parts_with_text(file)}
        self._paragraphs: list[Paragraph] = []
        quoted = _quoted_bookmarks([tree.getroot() for tree in self._trees.values()])
        for name, tree in self._trees.items():
            namespace = etree.QName(tree.getroot()).namespace
            if next(tree.iter(*(f"{{{namespace}}}{change}" for change in _TRACKED_CHANGES)), None) is not None:
                raise InputError(f"{file} has tracked changes. Accept or reject them all, save it, and try again.")
            part = name.rpartition("/")[2].removesuffix(".xml").capitalize()
            for number, element in enumerate(tree.iter(f"{{{namespace}}}p"), start=1):
                paragraph = Paragraph(element, f"{part}, paragraph {number}", quoted)
                if paragraph.passage.has_words:
                    self._paragraphs.append(paragraph)
        self.passages = [paragraph.passage for paragraph in self._paragraphs]

    def write(self, translations: list[TranslatedPassage]) -> bytes:
        for paragraph, result in zip(self._paragraphs, translations, strict=True):
            if not result.is_unchanged:
                paragraph.fill(result.parts)
            set_language(paragraph.element, self._target_lang)
        changed_roots = {paragraph.element.getroottree().getroot() for paragraph in self._paragraphs}

        content = io.BytesIO()
        with reading(self._file), zipfile.ZipFile(self._file.path) as old, zipfile.ZipFile(content, "w") as new:
            for member in old.infolist():
                tree = self._trees.get(member.filename)
                if tree is not None and tree.getroot() in changed_roots:
                    new.writestr(member, etree.tostring(tree, xml_declaration=True, encoding="UTF-8", standalone=True))
                else:
                    new.writestr(member, old.read(member))
        return content.getvalue()


def _parts_with_text(file: File) -> list[str]:
    """Returns the names of the parts to translate, the body first. It refuses an archive that expands too far."""
    if file.path.is_file() and not zipfile.is_zipfile(file.path):
        raise InputError(f"{file} is no .docx file. If it has a password or is an old .doc, save it anew without one.")
    with reading(file), zipfile.ZipFile(file.path) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
    check_expansion(sum(sizes.values()), file)
    if sum(sizes.values()) > MAX_UNPACKED_BYTES:
        raise InputError(f"{file} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**6:,} MB. Split it.")

    names = []
    if sizes.get(_CONTENT_TYPES, MAX_WHOLE_BYTES) < MAX_WHOLE_BYTES:
        for entry in _read_part(file, _CONTENT_TYPES).getroot():
            name = entry.get("PartName", "").removeprefix("/")
            if name_of(entry) == "Override" and _PART_WITH_TEXT.search(entry.get("ContentType", "")) and name in sizes:
                names.append(name)
    if not names:
        raise InputError(f"{file} is an archive, but no Word document.")
    if sum(sizes[name] for name in names) > MAX_WHOLE_BYTES:
        raise InputError(
            f"The text of {file} unpacks to more than the limit of {MAX_WHOLE_BYTES // 10**6} MB. Split it."
        )
    return sorted(set(names), key=lambda name: ("document" not in name, name))


def _quoted_bookmarks(roots: list[Element]) -> set[str]:
    """Returns the ids of the bookmarks whose words a cross-reference repeats, as in "see Figure 1"."""
    instructions = [
        "".join(root.xpath("//*[local-name()='instrText']/text() | //@*[local-name()='instr']")) for root in roots
    ]
    names = set(re.findall(r"(?<!PAGE)REF\s+(\w+)", " ".join(instructions)))
    bookmarks = [bookmark for root in roots for bookmark in root.iter("{*}bookmarkStart")]
    return {attribute_of(bookmark, "id") for bookmark in bookmarks if attribute_of(bookmark, "name") in names}


def _read_part(file: File, name: str) -> etree._ElementTree:
    return whole_tree(File(file.path, name), ReadSettings())
