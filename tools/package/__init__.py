"""Makes the installed tree and the wheel. Run it as `./dev install` or `./dev wheel`."""
