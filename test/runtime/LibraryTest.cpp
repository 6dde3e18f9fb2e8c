#include "test/runtime/Fixtures.h"

#include <elf.h>

namespace smallnn {
namespace {

using Library = FileTest;

Result<Model> loadBytes(std::string_view bytes) {
  return Model::loadBytes(std::as_bytes(std::span(bytes)));
}

TEST_F(Library, NamesTheFileAndTheCause) {
  EXPECT_THAT(Model::load(path.c_str()),
              FailsWith(SNN_SYSTEM_ERROR, path + ": cannot open: No such"));
  EXPECT_THAT(Model::load(directory.c_str()), FailsWith(SNN_SYSTEM_ERROR, "is a directory"));
  EXPECT_THAT(Model::load("/dev/null"), FailsWith(SNN_SYSTEM_ERROR, "not a file"));
  EXPECT_THAT(Model::load(SOURCE_INPUTS "classifier.mlir"),
              FailsWith(SNN_BAD_FILE, "classifier.mlir: is not a compiled model"));
  EXPECT_THAT(Model::load(BUILT_INPUTS "no-artifact.so"),
              FailsWith(SNN_BAD_FILE, "exports no smallnn_artifact"));
}

TEST_F(Library, KeepsTheCauseAfterALongPath) {
  EXPECT_THAT(Model::load(std::string(3000, 'a').c_str()),
              FailsWith(SNN_SYSTEM_ERROR, "cannot open: File name too long"));
}

TEST_F(Library, RefusesAnotherAbiOrCpu) {
  EXPECT_THAT(Model::load(BUILT_INPUTS "wrong-abi.so"),
              FailsWith(SNN_BAD_VERSION, "uses ABI version 99, but this runtime uses version 1"));
  EXPECT_THAT(Model::load(BUILT_INPUTS "wrong-isa.so"),
              FailsWith(SNN_BAD_VERSION, "instructions, which this CPU lacks"));
  std::string image = readFile(BUILT_INPUTS "probe.so");
  image[offsetof(Elf64_Ehdr, e_machine)] = static_cast<char>(EM_RISCV);
  EXPECT_THAT(loadBytes(image), FailsWith(SNN_BAD_VERSION, "compiled for another architecture"));
}

TEST_F(Library, RefusesADescriptorThatBreaksTheAbi) {
  EXPECT_THAT(Model::load(BUILT_INPUTS "wrong-rank.so"),
              FailsWith(SNN_BAD_FILE, "its descriptor has an impossible slot"));
}

TEST_F(Library, RefusesEveryTruncation) {
  const std::string image = readFile(BUILT_INPUTS "classifier.so");
  for (size_t size = 0; size < image.size(); ++size)
    ASSERT_THAT(loadBytes(std::string_view(image).substr(0, size)),
                FailsWith(SNN_BAD_FILE, size < SELFMAG ? "not a compiled model" : "is truncated"));
  EXPECT_TRUE(loadBytes(image));
}

TEST_F(Library, AnOverwrittenPathGivesTheNewCodeAndSparesTheOld) {
  write(readFile(BUILT_INPUTS "probe.so"));
  Model first = must(Model::load(path.c_str()));
  write(readFile(BUILT_INPUTS "classifier.so"));
  const Model second = must(Model::load(path.c_str()));
  EXPECT_STREQ(second.describe().name, "classifier");
  EXPECT_EQ(must(first.step(Ramp(3).all())), 2);
}

TEST_F(Library, HoldsNoDescriptor) {
  const auto countOpen = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto before = countOpen();
  const Model model = loadProbe();
  EXPECT_EQ(countOpen(), before);
}

} // namespace
} // namespace smallnn
