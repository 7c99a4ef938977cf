"""From a user's files to clean training, validation and test splits. It needs no torch.

Start at `mixture.py`, which runs the steps in this order, the first three by way of `corpus.py`:

1. `locate.py` finds the files, and `split_names.py` tells from their names which split each belongs to.
2. `parts.py` chooses a reader for each, and `origin.py` reads their pairs into a table in the cache.
3. `guards.py` repairs or refuses broken files, and `cleaning.py` drops single bad pairs, such as those in which
   `damage.py` finds a wrong encoding.
4. `overlap.py` keeps held-out sentences out of training, and `cutting.py` cuts the splits that are missing.
"""
