"""Parses command lines and prints reports. The packages below it make every decision."""
