"""The command lines: arguments in, text and an exit status out."""
