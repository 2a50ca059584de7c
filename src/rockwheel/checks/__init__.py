"""The static checks that a wheel must pass. They need the file alone, and run none of its code."""
