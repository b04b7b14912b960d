import os


def pytest_collection_modifyitems(config, items):
    if "GENIE_NIXPKGS_LIB" not in os.environ:
        left_out = [item for item in items if item.get_closest_marker("needs_nixpkgs_lib")]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]
