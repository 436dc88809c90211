"""The part of the compiled module that bindings/statistics.cpp defines."""
