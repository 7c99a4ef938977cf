"""Everything that has a format version: run folders, checkpoints and exported models. It needs no Lightning."""
