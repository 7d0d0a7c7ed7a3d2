"""What stands behind verify, bench and export."""
