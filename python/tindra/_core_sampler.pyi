"""The part of the compiled module that bindings/sampler.cpp defines."""
