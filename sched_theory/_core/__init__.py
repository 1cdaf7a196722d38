"""Units, checks on users' numbers, the display of results, and how loops are compiled."""
