"""`history`, the default method for remaining life."""
