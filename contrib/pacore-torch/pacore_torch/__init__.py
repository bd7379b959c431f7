"""Deep learning for pacore. PyTorch is imported only when a step needs it."""
