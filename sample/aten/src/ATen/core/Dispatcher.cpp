#include <ATen/core/Dispatcher.h>
#include <string.h>

namespace at {

static const Operator* newest;

Operator::Operator(const char* name, int arity, Kernel kernel)
    : name(name), arity(arity), kernel(kernel), previous(newest) {
  newest = this;
}

const Operator* Operator::find(const char* name) {
  const Operator* op = newest;
  while (op && strcmp(op->name, name) != 0) {
    op = op->previous;
  }
  return op;
}

} // namespace at
