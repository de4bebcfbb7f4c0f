"""What the columns of joined files become: the target, features, groups and clusters."""
