"""The page of `recap review`."""
