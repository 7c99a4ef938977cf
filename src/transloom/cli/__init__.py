"""Argument parsing and printing. Heavy libraries are imported only by the command that needs them."""
