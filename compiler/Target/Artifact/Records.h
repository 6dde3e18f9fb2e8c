#ifndef SMALLNN_COMPILER_TARGET_ARTIFACT_RECORDS_H
#define SMALLNN_COMPILER_TARGET_ARTIFACT_RECORDS_H

#include "llvm/IR/Module.h"

namespace smallnn::artifact {

/// Defines a constant array of C structs. Every target is little-endian with 64-bit pointers, so
/// the header that declares a struct defines its layout too.
class Records {
public:
  /// What to put at some ascending offsets of a struct. A null constant leaves NULL there.
  using Pointers = std::initializer_list<std::pair<size_t, llvm::Constant *>>;

  explicit Records(llvm::Module &code) : code(code) {}

  template <typename Record>
  Records &add(const Record &record, Pointers pointers) {
    static_assert(sizeof(void *) == 8 && std::endian::native == std::endian::little);
    return addBytes({reinterpret_cast<const char *>(&record), sizeof(Record)}, pointers);
  }
  llvm::GlobalVariable *define() const;

private:
  Records &addBytes(llvm::StringRef bytes, Pointers pointers);

  llvm::Module &code;
  llvm::SmallVector<llvm::Constant *> pieces;
};

/// Defines a constant with these bytes and a zero after them.
llvm::GlobalVariable *defineText(llvm::Module &code, llvm::StringRef text);

} // namespace smallnn::artifact

#endif
