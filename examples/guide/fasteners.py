"""Prints a set, in the order that the hash seed gives it."""

print(*{"nut", "bolt", "washer", "rivet", "pin", "screw"}, sep="\n")
