"""The versions that builds of the sample get."""

SAMPLE_SUFFIX = "+rocm7.14.0.stable.sample"
SAMPLE_TORCH = f"2.14.0a0{SAMPLE_SUFFIX}"
