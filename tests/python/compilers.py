"""Without a C++ compiler, the CPU computes all that is built in, but no text."""

import os
import shutil

_CHOSEN = os.environ.get("DYNREDUCE_CXX")
HAS_COMPILER = any(map(shutil.which, [_CHOSEN] if _CHOSEN else ["c++", "g++", "clang++"]))
