# Reports HIP's version to PyTorch's LoadHIP.cmake, which every project that finds torch runs too.
file(STRINGS "${ROCM_PATH}/include/hip/hip_version.h" _lines REGEX "define HIP_VERSION_(MAJOR|MINOR|PATCH) ")
string(REGEX MATCHALL "[0-9]+" _parts "${_lines}")
list(JOIN _parts . HIP_VERSION)
list(POP_FRONT _parts HIP_VERSION_MAJOR HIP_VERSION_MINOR)
set(HIP_FOUND TRUE)
