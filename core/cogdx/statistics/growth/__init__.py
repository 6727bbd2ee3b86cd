"""The statistics of a fit over occasions: mastery, gains and losses, their errors, and which occasions compare."""
