"""Leaves each error in a cycle, as a program that keeps one does, for the collector to find."""

import gc
import sys
from contextlib import contextmanager

import pyloader


@contextmanager
def keeping_errors():
    try:
        yield
    except pyloader.Error as error:
        error.kept = error


@contextmanager
def collecting():
    """Collects what the block leaves, and fails if a finalizer or a callback complains."""
    complaints, usual = [], sys.unraisablehook
    sys.unraisablehook = lambda complaint: complaints.append(repr(complaint.exc_value))
    # The collector then looks only at the block's objects, which is many times quicker.
    gc.freeze()
    try:
        yield
        gc.collect()
    finally:
        gc.unfreeze()
        sys.unraisablehook = usual
    assert not complaints
