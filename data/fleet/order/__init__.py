"""The rows in their true order: repeats, restarts, stray times and periods."""
