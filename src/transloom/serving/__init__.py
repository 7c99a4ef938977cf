"""A model behind LibreTranslate's HTTP API."""
