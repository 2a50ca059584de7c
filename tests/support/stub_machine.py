def machine(stubs):
    """The variables with which a tree builds against the stubs without --sample."""
    return stubs.developer_prompt | {"libuv_ROOT": str(stubs.libuv)}
