"""Each measure takes a rig of its own, and yields rows of the table."""
