"""Changes a source tree, all or nothing, and can take the changes back.

There are two kinds of patch: a unified diff (`diff_patch`), and a TOML file of patterns (`pattern_patch`).
Both edit an `overlay`, which holds the tree's files in memory. The `engine` runs a list of patches, the
`transaction` writes the result, and the `record` remembers how to undo it.
"""
