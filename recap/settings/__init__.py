"""Every setting, defined once for flags, TOML files and Python calls."""
