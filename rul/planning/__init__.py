"""Functions of a forecast: the work list, the decision rule and what it costs."""
