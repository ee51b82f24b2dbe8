"""The vocabulary that every other package shares. It holds data, and imports none of them."""
