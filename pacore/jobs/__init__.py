"""What users start: run, apply, bench, watch and demo."""
