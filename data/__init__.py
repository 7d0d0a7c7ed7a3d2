"""Users' files as fleets and recordings, the named data sets, simulators and splits."""
