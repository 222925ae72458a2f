"""Compares graft with real Paddle: `./dev agree --paddle` and `./dev bench --paddle`."""
