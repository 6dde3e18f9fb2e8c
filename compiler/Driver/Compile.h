// The compiler as a function. This header includes nothing of LLVM's.
#ifndef SMALLNN_COMPILER_DRIVER_COMPILE_H
#define SMALLNN_COMPILER_DRIVER_COMPILE_H

#include <string>
#include <string_view>

namespace smallnn {

struct Source {
  std::string_view text;
  /// The file name in messages.
  std::string_view name;
};

struct CompileOptions {
  /// "native", or LLVM's name of a CPU, such as "x86-64-v3", "znver5" or "neoverse-v2".
  std::string cpu = "native";
  /// The stage to stop at and print. If empty, the compiler makes a shared object.
  std::string emit;
  /// The batch that the report describes.
  int64_t reportRows = 64;
  /// Whether to verify the IR after each pass, which finds faults of the compiler and not of
  /// models.
  bool verify = false;
};

struct Compilation {
  /// Located messages, as a compiler prints them. If there are any, the rest is empty.
  std::string errors;
  /// The shared object's bytes, or the text of the stage that was asked for.
  std::string output;
  std::string header;
  std::string report;
};

/// The values of `CompileOptions::emit`, in order, with commas between them.
std::string stageNames();

/// Safe to call from several threads.
Compilation compile(Source source, const CompileOptions &options);

} // namespace smallnn

#endif
