"""The stages that each command runs on a part."""
