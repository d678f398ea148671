"""The process and its resources: memory, cores, temporary files, deadlines and logging."""
