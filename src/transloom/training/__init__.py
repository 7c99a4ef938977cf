"""From batches to weights. `fit.py` tells the whole story of a run."""
