"""The controller, which makes captions truer and more varied."""
