"""From a file or a frame to cells: separators, headers and numbers."""
