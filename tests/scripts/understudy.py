"""Runs a command of the GPU bundle at a size that suits the simulator: understudy.py PROGRAM ...

Only values that are well formed get smaller, so a misspelt flag or model is still refused.
"""

import importlib
import os
import re
import sys

SMALLER = {
    r"--batch \d+": "--batch 2",
    r"--steps \d+": "--steps 2",
    r"--hidden \d+": "--hidden 8",
    r"--seconds \d+": "--seconds 0.3",
    r"--model (alexnet|googlenet)\b(?=.* --class-count)": "--model smallnet --size 32",
    r"--model (alexnet|googlenet|smallnet)\b(?! --size)": "--model mlp",
    r"^((?:alexnet|googlenet) 0|lstm \d+) \d+ (\d) \d$": r"mlp 8 2 \2 0",
    r"/images \d+$": "/images 16",
    r"^200000000$": "2000",
}


def run_without_torch(script):
    """All but the function that takes the time."""
    # Importing this takes longer than most commands do.
    mock = importlib.import_module("unittest.mock")
    for name in ("torch", "torch.nn", "torch_models", "torchvision", "torchvision.transforms"):
        sys.modules[name] = mock.MagicMock()
    sys.modules["torch"].__version__ = "none"
    sys.path.insert(0, ".")
    module = importlib.import_module(script.removesuffix(".py"))
    module.measure = module.step_ms = lambda *_: 1.0
    module.main()


program, line = sys.argv[1], " ".join(sys.argv[2:])
if program.endswith(".py"):
    sys.argv.pop(0)
    run_without_torch(program)
else:
    for pattern, smaller in SMALLER.items():
        line = re.sub(pattern, smaller, line)
    os.execv(program, [program, *line.split()])
