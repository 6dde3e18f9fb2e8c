#include "compiler/Driver/Compile.h"

namespace smallnn {

Compilation compile(Source source, const CompileOptions &options) {
  return {.errors = "no back end is linked"};
}

} // namespace smallnn
