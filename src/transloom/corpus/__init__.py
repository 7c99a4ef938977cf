"""From a user's files to clean training, validation and test splits. It needs no torch."""
