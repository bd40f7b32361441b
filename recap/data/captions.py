"""To be deleted once audit/surface/pools.py has moved."""

from recap.data.sources import read_prompts as read_prompts
