"""The reads behind lists and look-ups that users ask for."""
