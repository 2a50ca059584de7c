from rockwheel.toolchain.virtual_env import all_inherited as all_inherited  # SHIM
