"""What recap keeps on disk, so that work resumes and can be undone."""
