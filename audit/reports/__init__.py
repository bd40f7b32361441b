"""An audit, written out for people and for scripts."""
