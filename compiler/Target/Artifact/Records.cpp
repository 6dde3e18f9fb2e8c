#include "compiler/Target/Artifact/Records.h"

#include "llvm/IR/Constants.h"

using namespace llvm;

namespace smallnn::artifact {

static GlobalVariable *defineConstant(Module &code, Constant *value) {
  auto *global = new GlobalVariable(code, value->getType(), /*isConstant=*/true,
                                    GlobalValue::PrivateLinkage, value);
  global->setAlignment(Align(alignof(void *)));
  return global;
}

Records &Records::addBytes(StringRef bytes, Pointers pointers) {
  auto addPlain = [&](StringRef plain) {
    pieces.push_back(ConstantDataArray::getString(code.getContext(), plain, /*AddNull=*/false));
  };
  size_t done = 0;
  for (auto [offset, pointer] : pointers) {
    if (!pointer)
      continue;
    addPlain(bytes.slice(done, offset));
    pieces.push_back(pointer);
    done = offset + sizeof(void *);
  }
  addPlain(bytes.substr(done));
  return *this;
}

GlobalVariable *Records::define() const {
  return defineConstant(code, ConstantStruct::getAnon(code.getContext(), pieces, /*Packed=*/true));
}

GlobalVariable *defineText(Module &code, StringRef text) {
  return defineConstant(code, ConstantDataArray::getString(code.getContext(), text));
}

} // namespace smallnn::artifact
