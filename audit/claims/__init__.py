"""The atomic visual claims that a caption makes."""
