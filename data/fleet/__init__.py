"""From cells to lives, in four stages: roles, order, outcomes, checks. `reading.py` runs them."""
