"""The properties of Word's runs and paragraphs: how a run looks, and its language and direction."""

from copy import deepcopy

from babel.core import get_global
from lxml import etree

from transloom.corpus.readers.xml import Element, name_of
from transloom.text.languages import is_right_to_left, parse_language

# Two runs look alike if they differ only in these.
_UNSEEN = {"lang", "noProof", "kern", "spacing", "rtl", "cs", "bCs", "iCs", "szCs", "webHidden"}
# Word refuses a file whose properties are out of order. These are what must come after each that is set here.
_AFTER_LANG = {"eastAsianLayout", "specVanish", "oMath"}
_AFTER_RTL = {"cs", "em", "lang", *_AFTER_LANG}
_AFTER_BIDI = {
    "adjustRightInd", "snapToGrid", "spacing", "ind", "contextualSpacing", "mirrorIndents", "suppressOverlap", "jc",
    "textDirection", "textAlignment", "textboxTightWrap", "outlineLvl", "divId", "cnfStyle", "rPr", "sectPr",
}  # fmt: skip
_EAST_ASIAN = ("zh", "yue", "ja", "ko")


def child_of(element: Element, name: str) -> Element | None:
    return element.find(f"{{*}}{name}")


def attribute_of(element: Element, name: str) -> str:
    return element.get(f"{{{etree.QName(element).namespace}}}{name}", "")


def look_of(run: Element | None) -> frozenset[object]:
    """Returns a value that is the same for runs that look alike."""
    properties = None if run is None else child_of(run, "rPr")
    look = set()
    for element in () if properties is None else properties.iterdescendants(etree.Element):
        values = frozenset((name, value) for name, value in element.attrib.items() if not name.endswith("}hint"))
        if name_of(element) not in _UNSEEN and (values or name_of(element) != "rFonts"):
            look.add((element.tag, values))
    return frozenset(look)


def set_language(paragraph: Element, label: str) -> None:
    """Gives a paragraph and its runs of text a language for proofing, and that language's direction."""
    if not (language := parse_language(label)):
        return
    # Word knows a language only with its country.
    likely_tags = get_global("likely_subtags")
    likely_tag = likely_tags.get(f"{language.code}_{language.script}") or likely_tags.get(language.code, "")
    tag = "-".join(filter(None, [language.code, language.region or likely_tag.rpartition("_")[2]]))
    namespace, right_to_left = f"{{{etree.QName(paragraph).namespace}}}", is_right_to_left(label)

    _set_switch(paragraph, "pPr", "bidi", right_to_left, _AFTER_BIDI)
    for run in paragraph.iter(f"{namespace}r"):
        if child_of(run, "t") is None:
            continue
        _set_switch(run, "rPr", "rtl", right_to_left, _AFTER_RTL)
        proofing = _property(run, "rPr", "lang", _AFTER_LANG)
        proofing.set(f"{namespace}val", tag)
        if language.code in _EAST_ASIAN:
            proofing.set(f"{namespace}eastAsia", tag)
        if right_to_left:
            proofing.set(f"{namespace}bidi", tag)
        if right_to_left or language.usual_script in ("Deva", "Beng", "Taml", "Thai"):
            _add_complex_script_twins(child_of(run, "rPr"))


def _add_complex_script_twins(properties: Element) -> None:
    """Word takes the weight, slant and size of Arabic, among others, from properties of their own."""
    for name in ("b", "i", "sz"):
        original = child_of(properties, name)
        if original is not None and child_of(properties, f"{name}Cs") is None:
            twin = deepcopy(original)
            twin.tag += "Cs"
            original.addnext(twin)


def _set_switch(owner: Element, group: str, name: str, is_on: bool, later_names: set[str]) -> None:
    for old in owner.findall(f"{{*}}{group}/{{*}}{name}"):
        old.getparent().remove(old)
    if is_on:
        _property(owner, group, name, later_names)


def _property(owner: Element, group: str, name: str, later_names: set[str]) -> Element:
    """Returns a property of a run or a paragraph, which is added in its proper place if it is missing."""
    namespace = f"{{{etree.QName(owner).namespace}}}"
    properties = child_of(owner, group)
    if properties is None:
        properties = etree.Element(namespace + group)
        owner.insert(0, properties)
    element = child_of(properties, name)
    if element is None:
        element = etree.Element(namespace + name)
        # The extensions of later versions of Word, which have other namespaces, come last.
        is_later = [name_of(other) in later_names or not str(other.tag).startswith(namespace) for other in properties]
        properties.insert([*is_later, True].index(True), element)
    return element
