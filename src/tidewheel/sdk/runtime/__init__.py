"""What running code reaches for: Variables, Connections, settings, email and utilities."""
