"""The part of the compiled module that bindings/linalg.cpp defines."""
