"""The built-in penalties. They use only the public API, and load like any other plugin."""
