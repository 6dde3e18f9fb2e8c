#include "compiler/Target/Artifact/Link.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/InterfaceStub/ELFObjHandler.h"
#include "llvm/InterfaceStub/IFSStub.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#include <mutex>

LLD_HAS_DRIVER(elf)

using namespace llvm;

namespace smallnn::artifact {

/// An empty library by which the linker records that the real one is needed.
static Error writeStub(StringRef path, StringRef name, const Triple &triple) {
  ifs::IFSStub stub;
  stub.SoName = name;
  stub.Target.Arch = ELF::convertTripleArchTypeToEMachine(triple.getArch());
  stub.Target.BitWidth = ifs::IFSBitWidthType::IFS64;
  stub.Target.Endianness = ifs::IFSEndiannessType::Little;
  return ifs::writeBinaryStub(path, stub);
}

/// Asked first, because LLVM and LLD end the process if a write fails.
static Error requireRoom(StringRef folder, size_t objectBytes) {
  // For the object, its library, and the stubs.
  uint64_t needed = 3 * objectBytes + (256 << 10);
  ErrorOr<sys::fs::space_info> space = sys::fs::disk_space(folder);
  // A file system with no fixed size gives its capacity as 0.
  if (!space || space->capacity == 0 || space->available >= needed)
    return Error::success();
  return createStringError("linking needs " + Twine(needed) + " bytes in " + folder +
                           " (see TMPDIR), but " + Twine(space->available) + " are free");
}

static Error runLinker(ArrayRef<std::string> arguments) {
  static std::mutex lldHasGlobalState;
  std::scoped_lock lock(lldHasGlobalState);
  std::string messages;
  raw_string_ostream stream(messages);
  SmallVector<const char *> pointers(map_range(arguments, std::mem_fn(&std::string::c_str)));
  if (lld::lldMain(pointers, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode != 0)
    return createStringError("cannot link: " + messages);
  return Error::success();
}

std::string generateFile(Module &code, TargetMachine &machine, CodeGenFileType type) {
  SmallString<0> output;
  raw_svector_ostream stream(output);
  legacy::PassManager passes;
  machine.addPassesToEmitFile(passes, stream, nullptr, type);
  passes.run(code);
  return std::string(output);
}

Expected<std::string> linkSharedObject(Module &code, TargetMachine &machine) {
  SmallString<128> folder;
  if (std::error_code error = sys::fs::createUniqueDirectory("smallnn", folder))
    return createStringError("cannot create a temporary folder (see TMPDIR): " + error.message());
  scope_exit removeFolder([&] { std::ignore = sys::fs::remove_directories(folder); });
  auto pathOf = [&](const Twine &name) { return (folder + "/" + name).str(); };

  std::string object = generateFile(code, machine, CodeGenFileType::ObjectFile);
  if (Error error = requireRoom(folder, object.size()))
    return error;

  std::string output = pathOf("step.so");
  std::vector<std::string> arguments = {"ld.lld", "-shared",     "-Bsymbolic",
                                        "-znow",  "--threads=1", "--no-mmap-output-file",
                                        "-o",     output};
  arguments.push_back(pathOf("step.o"));
  if (Error error = writeToOutput(arguments.back(), [&](raw_ostream &file) {
        file << object;
        return Error::success();
      }))
    return error;
  arguments.push_back(pathOf("libm.so"));
  if (Error error = writeStub(arguments.back(), "libm.so.6", machine.getTargetTriple()))
    return error;
  if (any_of(code, [](Function &function) { return function.getName().starts_with("_ZGV"); })) {
    arguments.push_back(pathOf("libmvec.so"));
    if (Error error = writeStub(arguments.back(), "libmvec.so.1", machine.getTargetTriple()))
      return error;
  }
  if (Error error = runLinker(arguments))
    return error;

  ErrorOr<std::unique_ptr<MemoryBuffer>> linked = MemoryBuffer::getFile(output);
  if (!linked)
    return createFileError(output, linked.getError());
  return (*linked)->getBuffer().str();
}

} // namespace smallnn::artifact
