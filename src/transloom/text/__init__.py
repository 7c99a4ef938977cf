"""Facts about text that need no model: languages, writing systems, sentence boundaries and protected spans."""
