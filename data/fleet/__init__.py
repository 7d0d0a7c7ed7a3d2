"""From cells to lives: the columns' roles, outcomes, leaks, and matching a model's columns."""
