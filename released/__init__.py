"""What only the model files of earlier releases need. It predicts, and never fits."""
