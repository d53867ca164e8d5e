"""Records the reference interpreters' answers for the TFLite operators named, and no others."""

import argparse

from support.recorded_operators import record
from support.tflite_cases import KINDS, operator_of

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    known = sorted({operator_of(kind) for kind in KINDS})
    parser.add_argument("operators", nargs="+", choices=known, metavar="NAME", help="like ADD")
    for operator in parser.parse_args().operators:
        record(operator)
