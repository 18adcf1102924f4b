"""The checks that find what a chip would hide. Each looks at the issued instructions."""
