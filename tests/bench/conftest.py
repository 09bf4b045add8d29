import sys
from pathlib import Path

# The benchmark is a folder of scripts, which import each other by their bare names.
sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))
