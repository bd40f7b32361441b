"""The scheduler, and the workers that it hands parts to."""
