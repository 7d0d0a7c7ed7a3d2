"""What stands behind bench."""
