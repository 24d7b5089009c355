"""Folders as dicts from relative name to content."""

MODEL = {"1/saved_model.pb": b"graph", "1/variables/data": bytes(range(256)) * 8, "1/empty": b""}


def write_tree(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def read_tree(root):
    paths = list(root.rglob("*"))
    assert not [path for path in paths if path.is_symlink()]
    return {str(path.relative_to(root)): path.read_bytes() for path in paths if path.is_file()}
