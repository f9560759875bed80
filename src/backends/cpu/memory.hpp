// A call's memory. Large scratch that it frees is kept for its next request, since fresh pages cost
// as much as the work that is done in them.
#pragma once

#include <vector>

#include "backends/backend.hpp"

namespace nearmost::cpu {

class Scratch {
 public:
  Buffer allocate(int64_t bytes, Use use);

 private:
  struct Block {
    Buffer memory;  ///< idle if nothing else holds it
    int64_t bytes;
    Use use;
  };

  std::vector<Block> blocks_;
};

}  // namespace nearmost::cpu
