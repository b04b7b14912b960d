"""Which files of a project are its documentation."""


def is_document(path: str) -> bool:
    skipped = any(part.startswith(".") or part == "node_modules" for part in path.split("/"))
    return not skipped and path.lower().endswith((".md", ".markdown", ".mdx"))
