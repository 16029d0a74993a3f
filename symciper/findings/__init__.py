"""What a fit found, in the user's units: its statistics, its intervals and its saved file."""
