"""python -m helpers. docs/commands.md describes each command."""
