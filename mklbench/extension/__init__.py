"""The hooks, and the registry of what plugins provide."""
