"""What the author of a plugin needs: a scaffold, and checks."""
