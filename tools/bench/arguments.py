"""The options that every race takes."""

import argparse


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a number above 0, got {text}")
    return int(text)


def race_parser(
    command: str, description: str | None, rounds: int, seconds: float
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        command, description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--threads", nargs="+", type=positive, default=[1, 2], metavar="N", help="thread counts")
    add("--rounds", type=positive, default=rounds, help="turns that each process gets")
    add("--seconds", type=float, default=seconds, help="the length of a turn")
    return parser
