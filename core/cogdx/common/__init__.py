"""What every other package uses: errors, limits, types and small helpers."""
