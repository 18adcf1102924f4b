"""What a script finds in place of the vendors' packages and of the chip."""
