"""Durable jobs: fits that are queued in the database, and survive the failure of a process or a machine."""
