"""One sentence's way through a model, as numbers and as a page.

`trace.py` translates the sentence, and `recording.py` keeps every tensor of one forward pass. `figures.py` turns those
into plain values, which the scripts in `assets/` draw.
"""
