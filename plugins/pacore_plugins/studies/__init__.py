"""Report sections and files that belong to one paper's workflow."""
