"""Facts about text that need no model: languages, sentence ends, protected spans, case, numbers and names."""
