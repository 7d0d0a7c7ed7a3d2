"""From survival curves to a plan: the work list, decisions, spares, drivers and the backtest."""
