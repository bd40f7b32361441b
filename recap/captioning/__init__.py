"""From an image and a policy to a clean caption."""
