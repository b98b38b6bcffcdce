import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["VKMAT_BUILD_DIR"])


def run(*command, status=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout if status == 0 else done.stderr


def cached(name):
    found = re.search(rf"^{name}:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)
    return found[1] if found else ""


def bare_environment():
    """What a machine with nothing but a Vulkan driver has."""
    kept = ("VK_DRIVER_FILES", "VK_ADD_DRIVER_FILES", "VKMAT_TUNING_FILE", "HOME")
    return {"PATH": "/usr/bin:/bin", **{key: os.environ[key] for key in kept if key in os.environ}}
