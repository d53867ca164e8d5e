"""What everything uses: errors, files and arrays."""
