"""`make crds`: writes the generated CRDs below the given `manifests` folder."""

import sys
from pathlib import Path

from controller.api.crds import crd_files

if __name__ == "__main__":
    for name, content in crd_files().items():
        (Path(sys.argv[1]) / name).write_text(content, encoding="utf-8")
