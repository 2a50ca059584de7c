from rockwheel.pytorch.lint.run import fix_tree as fix_tree
