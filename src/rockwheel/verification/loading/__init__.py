"""Works out which file Windows would load for each DLL that a binary imports."""
