"""From text to text: `Translator`, with sentence splitting, protection, repair and glossaries. It needs no torch."""
