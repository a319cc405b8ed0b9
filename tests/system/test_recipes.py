import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support import running, variables

RECIPES = Path(__file__).parents[2] / "docs" / "recipes.md"


def test_the_manuals_recipes_run(tmp_path):
    """Each `grep` in them is an assertion."""
    script = "".join(re.findall(r"```sh\n(.*?)```", RECIPES.read_text(), re.DOTALL))
    with running(tmp_path / "data") as api:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        added = {"API": str(api.http.base_url), "PATH": path, "no_proxy": "*"} | variables(data_dir=tmp_path / "data")
        subprocess.run(["bash", "-exc", script], cwd=tmp_path, env=os.environ | added, check=True)
