"""The closed loop: caption, audit, repair, audit again."""
