"""What runs in a warm parent and in its children."""
