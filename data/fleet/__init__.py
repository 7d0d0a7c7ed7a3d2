"""From cells to lives: the columns' options, outcomes, leaks, and matching a model's columns."""
