"""Plain data that the layers above pass around: programs, memories and issued instructions."""
