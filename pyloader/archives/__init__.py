"""What files come wrapped in: archives, compression, and arrays in C."""
