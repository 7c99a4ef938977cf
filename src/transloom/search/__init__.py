"""From a source's token ids to a translation's token ids. `beam_search.py` is the place to start."""
