"""The static checks of a wheel. They need the files alone, and run on any OS."""
