"""A virtual Ascend AI core."""
