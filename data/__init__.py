"""Tables, recordings, named data sets, scaling, windows, spectra and simulators."""
