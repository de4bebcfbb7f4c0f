"""Everything that learns, behind the one interface `Method`."""
