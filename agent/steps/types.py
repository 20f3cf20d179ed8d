"""The steps' arguments and reports. The build declares them in types.pyi, and at run time each is a plain dict."""


def __getattr__(name: str) -> type:
    if name.startswith("_"):
        raise AttributeError(name)
    return dict
