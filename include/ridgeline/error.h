/// @file
/// The exceptions that Ridgeline throws. Every message is one line that names the cause.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace ridgeline {

/// Base of every error that the library reports.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The model, an input or an option is wrong, or a file cannot be read or written.
class InvalidError : public Error {
 public:
  using Error::Error;
};

/// The request is valid, but Ridgeline or the chosen device cannot serve it.
class UnsupportedError : public Error {
 public:
  using Error::Error;
};

/// The call is not allowed in the present state of a queue device or of its model.
class BusyError : public Error {
 public:
  using Error::Error;
};

/// A queue device's memory or table of models, or a caller's buffer, is too small.
class NoRoomError : public Error {
 public:
  using Error::Error;
};

/// A run was cancelled, or passed its deadline. The model can be run again.
class CancelledError : public Error {
 public:
  using Error::Error;
};

/// `text` with its control characters and invalid UTF-8 written as `\xNN`, so that a name from a
/// file cannot break a one-line message.
std::string Printable(std::string_view text);

}  // namespace ridgeline
