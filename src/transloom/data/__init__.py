"""From files to pairs to token ids to batches. Imports nothing else of the package."""
