import subprocess
from pathlib import Path

from run_page import BUILD

subprocess.run(["cmake", "--install", BUILD, "--prefix", Path.home() / ".local"], check=True)
