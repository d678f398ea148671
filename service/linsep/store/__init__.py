"""Models, aliases and jobs, in SQLite or PostgreSQL."""
