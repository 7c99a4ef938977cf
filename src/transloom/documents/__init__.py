"""Documents, such as PO, XLIFF and HTML, whose text is translated and whose structure is kept. Start at document.py."""
