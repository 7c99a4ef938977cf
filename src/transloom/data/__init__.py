"""From sentences to token ids, and from token ids to augmented batches."""
