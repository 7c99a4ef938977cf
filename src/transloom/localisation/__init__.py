"""Filling in the untranslated units of PO and XLIFF files."""
