"""How fast the project trains and translates, beside a plain implementation."""
