"""Formulas: the paper's asymptotic equations, and the finite-size theory."""
