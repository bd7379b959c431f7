"""What a run leaves behind: its files, its figures and its report."""
