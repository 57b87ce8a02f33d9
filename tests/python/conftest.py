"""Imports the package that was built beside the command."""

import os
import sys
from pathlib import Path

BUILD = Path(os.environ.get("SPRAT", Path(__file__).parents[2] / "build/bin/sprat")).resolve().parents[1]

sys.path.insert(0, str(BUILD / "python"))
