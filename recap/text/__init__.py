"""What captioning, the audit and repairs all need to know about caption text."""
