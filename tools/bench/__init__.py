"""Races graft against other runtimes. Run it as `./dev bench`."""
