"""Reading samples and labels, in the forms that people have them, a block at a time."""
