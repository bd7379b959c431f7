"""What every layer needs: errors, notes, parameters, saved state, threads and devices."""
