"""What is recorded of a fitted method."""
