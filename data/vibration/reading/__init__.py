"""Finding recordings, and reading their samples from files."""
