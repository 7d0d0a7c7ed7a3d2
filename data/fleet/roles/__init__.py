"""The first stage: what each column is for."""
