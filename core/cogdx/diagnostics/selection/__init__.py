"""Rule selection: the simplest rule that describes each item."""
