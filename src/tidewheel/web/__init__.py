"""The web server: one gate, and behind it the REST API and the pages."""
