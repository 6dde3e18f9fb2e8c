#include "runtime/ArtifactChecks.h"

#include "runtime/Support/Tensor.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include <elf.h>

namespace smallnn::runtime {
namespace {

#if defined(__x86_64__)
constexpr int kHostMachine = EM_X86_64;
#elif defined(__aarch64__)
constexpr int kHostMachine = EM_AARCH64;
#else
#error "smallnn runs on x86-64 and AArch64"
#endif

const char *machineName(int machine) {
  switch (machine) {
  case EM_X86_64:
    return "x86-64";
  case EM_AARCH64:
    return "AArch64";
  default:
    return "another architecture";
  }
}

const char *isaName(int32_t isa) {
  switch (isa) {
  case SNN_ISA_X86_64:
    return "SSE2";
  case SNN_ISA_X86_64_V3:
    return "AVX2";
  case SNN_ISA_X86_64_V4:
    return "AVX-512";
  case SNN_ISA_ARM64:
    return "NEON";
  default:
    return "unknown";
  }
}

snn_status requireRange(Bytes image, uint64_t offset, uint64_t bytes, snn_error *error) {
  if (offset <= image.size() && bytes <= image.size() - offset)
    return SNN_OK;
  return fail(error, SNN_BAD_FILE, "is truncated: it has {} bytes, but needs at least {}",
              image.size(), std::max(offset + bytes, offset));
}

template <typename Record>
snn_status readRecord(Bytes image, uint64_t offset, Record &record, snn_error *error) {
  if (snn_status status = requireRange(image, offset, sizeof(Record), error))
    return status;
  std::memcpy(&record, &image[offset], sizeof(Record));
  return SNN_OK;
}

bool isWellFormed(const snn_slot &slot) {
  if (!slot.name || slot.role < SNN_ROLE_INPUT || slot.role > SNN_ROLE_LOSS_SUM ||
      slot.dtype < SNN_F32 || slot.dtype > SNN_BOOL || slot.rank < 0 || slot.rank > SNN_MAX_RANK)
    return false;
  if (slot.role == SNN_ROLE_HYPERPARAMETER || slot.role == SNN_ROLE_LOSS_SUM)
    return slot.rank == 0 && slot.dtype == SNN_F64;
  if (slot.role == SNN_ROLE_SEED)
    return slot.rank == 0 && slot.dtype == SNN_I64;
  const bool varies = slot.role == SNN_ROLE_INPUT || slot.role == SNN_ROLE_OUTPUT;
  return std::ranges::all_of(Shape(slot), [&](int64_t extent) {
    return extent >= 0 || (varies && (extent == SNN_ROWS || extent == SNN_TIME));
  });
}

bool isWellFormed(const snn_schedule &schedule, bool isForCuda) {
  // So that no count of rows makes an estimate infinite.
  constexpr double kMostNs = 1e100;
  return schedule.entry >= SNN_ENTRY_INITIALIZE && schedule.entry <= SNN_ENTRY_ENSEMBLE &&
         schedule.max_workers >= 1 && schedule.worker_rows >= 0 &&
         schedule.worker_rows <= INT32_MAX &&
         std::hypot(schedule.fixed_ns, schedule.row_ns, schedule.team_ns) < kMostNs &&
         schedule.workspace_bytes && (schedule.run || isForCuda);
}

snn_status failDescriptor(const char *part, snn_error *error) {
  return fail(error, SNN_BAD_FILE, "is damaged: its descriptor has {}; compile it again", part);
}

} // namespace

snn_status checkElf(Bytes image, snn_error *error) {
  if (image.size() < SELFMAG || std::memcmp(image.data(), ELFMAG, SELFMAG) != 0)
    return fail(error, SNN_BAD_FILE, "is not a compiled model; smallnnc makes those");
  Elf64_Ehdr header;
  if (snn_status status = readRecord(image, 0, header, error))
    return status;
  if (header.e_machine != kHostMachine)
    return fail(error, SNN_BAD_VERSION,
                "was compiled for {}, but this machine is {}; compile it again here",
                machineName(header.e_machine), machineName(kHostMachine));
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_type != ET_DYN)
    return fail(error, SNN_BAD_FILE, "is not a compiled model: it is not a 64-bit shared object");
  if (snn_status status =
          requireRange(image, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr), error))
    return status;
  for (size_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment;
    if (snn_status status = readRecord(image, header.e_phoff + i * sizeof segment, segment, error))
      return status;
    if (snn_status status = requireRange(image, segment.p_offset, segment.p_filesz, error))
      return status;
  }
  return SNN_OK;
}

snn_status checkDescriptor(const snn_artifact &artifact, snn_error *error) {
  if (artifact.abi_version != SNN_ABI_VERSION)
    return fail(error, SNN_BAD_VERSION,
                "uses ABI version {}, but this runtime uses version {}; compile it again",
                artifact.abi_version, int{SNN_ABI_VERSION});
  if (artifact.isa != SNN_ISA_CUDA && !snn_isa_is_supported(artifact.isa))
    return fail(error, SNN_BAD_VERSION,
                "needs {} instructions, which this CPU lacks; compile it again here",
                isaName(artifact.isa));

  const bool isForCuda = artifact.isa == SNN_ISA_CUDA;
  if (!artifact.name || !artifact.source || (isForCuda && !artifact.cuda))
    return failDescriptor("no name, source or kernels", error);
  if (artifact.slot_count < 0 || (artifact.slot_count > 0 && !artifact.slots) ||
      !std::ranges::all_of(
          slotsOf(artifact), [](const snn_slot &slot) { return isWellFormed(slot); }))
    return failDescriptor("an impossible slot", error);
  if (artifact.schedule_count < 1 || !artifact.schedules ||
      !std::ranges::all_of(
          std::span(artifact.schedules, artifact.schedule_count),
          [&](const snn_schedule &schedule) { return isWellFormed(schedule, isForCuda); }))
    return failDescriptor("an impossible schedule", error);
  const auto sumsMembersLosses = [](const snn_slot &slot) {
    return slot.role == SNN_ROLE_LOSS_SUM && isUsedBy(slot, SNN_ENTRY_ENSEMBLE);
  };
  const std::span slots = slotsOf(artifact);
  if (std::ranges::count(slots, SNN_ROLE_LOSS_SUM, &snn_slot::role) > 1 ||
      (snn_artifact_schedule(&artifact, SNN_ENTRY_ENSEMBLE, 1) &&
       std::ranges::none_of(slots, sumsMembersLosses)))
    return failDescriptor("no single slot for the loss", error);
  return SNN_OK;
}

} // namespace smallnn::runtime
