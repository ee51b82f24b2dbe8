"""Tables, queries and migrations, by subject. The same code serves SQLite and PostgreSQL."""
