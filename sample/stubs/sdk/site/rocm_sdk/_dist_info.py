"""Describes the stub SDK, in the form of the real file. build.py appends `__version__` and `TARGETS`."""

ALL_LIBRARIES = {}


class LibraryEntry:
    """Lists a library that can be loaded by its short name. One without a DLL pattern exists on Linux only."""

    def __init__(self, shortname: str, package_name: str, so_pattern: str, dll_pattern: str) -> None:
        self.package_name = package_name
        self.dll_pattern = dll_pattern
        ALL_LIBRARIES[shortname] = self


LibraryEntry("amd_comgr", "core", "", "amd_comgr*.dll")
LibraryEntry("amdhip64", "core", "", "amdhip64*.dll")
LibraryEntry("hiprtc", "core", "", "hiprtc0*.dll")
LibraryEntry("rocm-openblas", "core", "", "rocm-openblas*.dll")
LibraryEntry("hipblas", "libraries", "", "hipblas.dll")
LibraryEntry("hipblaslt", "libraries", "", "*hipblaslt.dll")
LibraryEntry("hipdnn", "libraries", "", "hipdnn_backend.dll")
LibraryEntry("hipfft", "libraries", "", "hipfft.dll")
LibraryEntry("hiprand", "libraries", "", "hiprand.dll")
LibraryEntry("hipsolver", "libraries", "", "hipsolver.dll")
LibraryEntry("hipsparse", "libraries", "", "hipsparse.dll")
LibraryEntry("hipsparselt", "libraries", "", "")
LibraryEntry("miopen", "libraries", "", "MIOpen.dll")
