"""The settings of a server or a job runner."""
