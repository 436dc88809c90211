/// The exceptions that Tindra throws. The engine stays usable after each of them.
#pragma once

#include <stdexcept>

namespace tindra {

/// The base of every Tindra exception.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A shape, an axis or another argument has a value that the operation cannot take.
class ValueError : public Error {
 public:
  using Error::Error;
};

/// An array has an element type that the operation cannot take.
class TypeError : public Error {
 public:
  using Error::Error;
};

/// An index is out of range. When a device finds it, the next read of any value throws it.
class IndexError : public Error {
 public:
  using Error::Error;
};

/// A device has too little memory.
class MemoryError : public Error {
 public:
  using Error::Error;
};

/// A device, its driver or a library that it needs is absent or has failed.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// A file cannot be read or written, or is not what it should be.
class FileError : public Error {
 public:
  using Error::Error;
};

/// The request is valid, but Tindra does not implement it.
class UnsupportedError : public Error {
 public:
  using Error::Error;
};

}  // namespace tindra
