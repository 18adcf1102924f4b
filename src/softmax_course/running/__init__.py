"""`softmax-course run`: a script for the vendor's toolchain, unmodified, on the virtual core."""
