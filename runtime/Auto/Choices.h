#ifndef SMALLNN_RUNTIME_AUTO_CHOICES_H
#define SMALLNN_RUNTIME_AUTO_CHOICES_H

#include "runtime/Auto/Choice.h"

namespace smallnn::runtime {

/// One model's choices, with the latest to be used first, and their way to and from its hooks.
class Choices {
public:
  /// `hooks` must outlive this.
  explicit Choices(const snn_auto_hooks &hooks) : hooks(hooks) {}

  /// Whether there is a choice for this kind of call. If so, it is now the latest.
  bool find(const Occasion &occasion);
  /// Recalls a choice, or else makes one and has it remembered. It is then the latest.
  snn_status add(const Occasion &occasion, snn_error *error);
  void dropLatest();

  /// Null if there is none.
  [[nodiscard]] const Choice *latest() const { return first ? &first->choice : nullptr; }
  [[nodiscard]] const snn_choice *at(size_t index) const;

private:
  /// Sizes are rounded up, so that batches of many lengths need few measurements.
  struct Kind {
    static Kind of(const Occasion &occasion);
    bool operator==(const Kind &) const = default;

    snn_entry entry;
    Arrays arrays;
    uint64_t batchRows;
    uint64_t time;
    uint64_t steps;
  };
  struct Node {
    Kind kind;
    Choice choice;
    snn_choice view;
    std::unique_ptr<Node> next;
  };

  snn_status recall(const Occasion &occasion, const char *key, std::optional<Choice> &choice,
                    snn_error *error) const;
  snn_status remember(const char *key, const Choice &choice, snn_error *error) const;

  const snn_auto_hooks &hooks;
  std::unique_ptr<Node> first;
};

} // namespace smallnn::runtime

#endif
