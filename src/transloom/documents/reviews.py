"""Keeping a new PO or XLIFF file from replacing translations that a person has made or checked."""

from dataclasses import replace

from transloom.common.errors import InputError
from transloom.common.files import File
from transloom.corpus.readers.gettext import messages
from transloom.corpus.readers.xliff import read_xliff
from transloom.corpus.settings import ReadSettings

from .po import encoding_of


def refuse_to_lose_reviews(output: File, given: File | None, format_name: str, settings: ReadSettings) -> None:
    """`output` may be replaced only if each of its reviewed translations is also in the input, `given`."""
    read = _po_translations if format_name == "po" else _xliff_translations
    try:
        reviewed = [text for text, is_reviewed in read(output, settings) if is_reviewed]
    except InputError as error:
        raise InputError(f"{output} may hold reviewed translations, so choose another --output. {error}") from error
    kept = {text for text, _ in read(given, settings)} if given and reviewed else set()
    if lost := [text for text in reviewed if text not in kept]:
        merging = (
            f"Merge first, with: msgmerge {output} {given or 'TEMPLATE.pot'} --output-file merged.po"
            if format_name == "po"
            else "Merge the two in your translation tool first, as msgmerge does for PO"
        )
        raise InputError(
            f"{output} holds reviewed translations that would be lost: {len(lost):,}, such as {lost[0][:60]!r}. "
            f"{merging}\nThen give the merged file as --input. Or choose another --output."
        )


def _po_translations(file: File, settings: ReadSettings) -> list[tuple[str, bool]]:
    """Returns each translation, and whether it is reviewed."""
    translations = []
    for _, message, _ in messages(file, replace(settings, encoding=encoding_of(file, settings.encoding))):
        if message.id or message.context:
            forms = [message.string] if isinstance(message.string, str) else message.string or ()
            translations += [(form, not message.fuzzy) for form in forms if form]
    return translations


def _xliff_translations(file: File, settings: ReadSettings) -> list[tuple[str, bool]]:
    return [(pair.target, not pair.skipped) for pair in read_xliff(file, settings)]
