"""TOML presets: hardware tiers, models, targets and text encoders."""
