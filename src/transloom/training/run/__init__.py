"""The machinery of a run: its plan, its Trainer, checkpoints, logs and resuming. `fit.py` tells the whole story."""
