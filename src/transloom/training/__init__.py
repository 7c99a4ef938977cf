"""From batches to weights: the LightningModule with its loss, optimizer and schedule, and its data module.

`run/` holds the machinery that `transloom fit` puts around them.
"""
