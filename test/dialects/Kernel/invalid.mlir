// RUN: smallnn-opt %s --split-input-file --verify-diagnostics

module attributes {kernel.target = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>} {
  kernel.schedule train {
    kernel.steps {
      // expected-error @below {{has 1 variables for 2 axes}}
      kernel.nest (%i) in [4, 4] {
      }
    }
  }
}

// -----

module attributes {kernel.target = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>} {
  kernel.schedule train {
    kernel.steps {
      // expected-error @below {{needs a power of two of lanes, along one of its 1 axes}}
      kernel.nest lanes 8 along 1 (%i) in [4] {
      }
    }
  }
}

// -----

module attributes {kernel.target = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>} {
  kernel.schedule train {
    kernel.steps {
      // expected-error @below {{needs a positive block size for each axis}}
      kernel.nest block [2, 2] (%i) in [4] {
      }
    }
  }
}

// -----

module attributes {kernel.target = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>} {
  kernel.schedule train {
    kernel.steps {
      // expected-error @below {{has a block of 12, which is not whole vectors of 8}}
      kernel.nest lanes 8 along 0 block [12] (%i) in [40] {
      }
    }
  }
}

// -----

module attributes {kernel.target = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>} {
  kernel.schedule train {
    kernel.steps {
      // expected-error @below {{holds more than one reduction}}
      kernel.nest (%i) in [4] {
        %one = arith.constant 1.0 : f32
        %a = kernel.reduce sum -> f32 (%k) in [2] {
          kernel.yield %one : f32
        }
        %b = kernel.reduce max -> f32 (%k) in [2] {
          kernel.yield %one : f32
        }
      }
    }
  }
}

// -----

module attributes {kernel.target = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>} {
  kernel.schedule train {
    kernel.steps {
      kernel.nest (%i) in [4] {
        %one = arith.constant 1.0 : f32
        // expected-error @below {{must yield 'f64'}}
        %a = kernel.reduce sum -> f64 (%k) in [2] {
          kernel.yield %one : f32
        }
      }
    }
  }
}

// -----

module attributes {kernel.target = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>} {
  kernel.schedule train {
    kernel.steps {
      kernel.nest (%i) in [4] {
        %one = arith.constant 1.0 : f32
        // expected-error @below {{cannot spread an initial value over its lanes}}
        %a = kernel.reduce sum from %one : f32 -> f32 lanes 2 along 0 (%k) in [2] {
          kernel.yield %one : f32
        }
      }
    }
  }
}

// -----

module attributes {kernel.target = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>} {
  kernel.schedule train {
    %b = kernel.buffer : <f32[4, 4]>
    kernel.steps {
      kernel.nest (%i) in [4] {
        %one = arith.constant 1.0 : f32
        // expected-error @below {{has 1 indices for 2 axes}}
        kernel.store %one, %b[%i] : <f32[4, 4]>
      }
    }
  }
}

// -----

module attributes {kernel.target = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>} {
  kernel.schedule train {
    // expected-error @below {{needs an inner axis below its rank of 2}}
    %b = kernel.buffer {inner_axis = 2} : <f32[rows, 10]>
    kernel.steps {
    ^body:
    }
  }
}

// -----

module attributes {kernel.target = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>} {
  kernel.schedule train {
    // expected-error @below {{has room for 8 of its inner axis's 10 elements}}
    %b = kernel.buffer {inner_axis = 1, inner_size = 8} : <f32[rows, 10]>
    kernel.steps {
    ^body:
    }
  }
}

// -----

module attributes {kernel.target = #kernel.target<vector_bytes = 32, registers = 16, fast_bytes = 32768, local_bytes = 524288>} {
  // expected-error @below {{needs exactly one kernel.steps}}
  kernel.schedule train {
    kernel.barrier
  }
}

// -----

// expected-error @below {{needs a kernel.target on its module}}
kernel.schedule train {
  kernel.steps {
    kernel.barrier
  }
}

// -----

module attributes {kernel.target = #kernel.target<vector_bytes = 16, registers = 128, fast_bytes = 101376, local_bytes = 101376, threads = 256>} {
  kernel.schedule train {
    kernel.steps {
      // expected-error @below {{needs a run for each of its 1 loops}}
      kernel.nest (%i) in [4] {
      } {threads = #kernel.threads<runs = [1, 1]>}
    }
  }
}
