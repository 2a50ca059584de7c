from rockwheel.toolchain.host_facts import default_jobs as default_jobs  # SHIM
