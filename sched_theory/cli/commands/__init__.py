"""One module a command, holding a click command of its own name. It loads only when used."""
