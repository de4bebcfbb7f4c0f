"""The built-in datasets. They use only the public API, and load like any other plugin."""
