"""What a method and a recipe are, the estimators' base, and the model file."""
