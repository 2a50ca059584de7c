# CMake looks for this package when it enables HIP as a language. The sample needs nothing of it.
