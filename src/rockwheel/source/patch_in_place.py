from rockwheel.pytorch.patching import patch_source as patch_source
