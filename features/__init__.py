"""Fitted steps between readings and a network. Each has `fit`, `transform` and its ONNX form."""
