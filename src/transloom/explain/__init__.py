"""One sentence's way through a model, as numbers and as a page."""
