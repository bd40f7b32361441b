"""Models that check claims against images."""
