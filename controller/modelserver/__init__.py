"""The built-in model servers and the model download."""
