"""What finds, builds and launches the kernels. Nothing here is part of a lesson."""
