"""A streaming reader for each format of corpus. Each yields `Pair`s, and leaves cleaning to its caller.

| File | Reads | By way of |
|---|---|---|
| `plain_text.py` | aligned files, TSV, CSV | `table.py` |
| `workbook.py` | Excel | `table.py` |
| `json_text.py` | JSON Lines, JSON | `records.py` |
| `records.py` | Parquet, Arrow | |
| `tmx.py`, `xliff.py` | translation memories | `xml.py` |
| `gettext.py` | PO | |
| `keyed.py` | JSON, .properties and .lang, in a file for each language | |

Tables and records find their source and target with `columns.py`.
"""
