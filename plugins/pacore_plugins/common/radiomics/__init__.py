"""The measures of a masked lesion."""
