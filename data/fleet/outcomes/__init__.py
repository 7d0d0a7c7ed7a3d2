"""How lives ended. Each source of outcomes is one file, and `lives` cuts the rows by them."""
