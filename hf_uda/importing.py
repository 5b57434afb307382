"""Importing the heavy stack without the garbage collector's help."""

import gc
import sys
from importlib import import_module
from types import ModuleType


def import_quickly(name: str, own_process: bool = False) -> ModuleType:
    """Torch and transformers make a million objects, which every full collection would rescan.

    In its `own_process`, a command also hides them from later collections, such as Trainer's at
    every start and Python's at exit.
    """
    if name in sys.modules or not gc.isenabled():
        return import_module(name)
    gc.disable()
    try:
        return import_module(name)
    finally:
        if own_process:
            gc.freeze()
        gc.enable()
