// RUN: smallnn-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{holds i32, but a slot holds f32, f64, i64 or i1}}
prim.slot @x input "x" : tensor<i32>

// -----

// expected-error @below {{whose dynamic dimensions are named}}
prim.slot @x input "x" : tensor<?xf32>

// -----

prim.slot @a input "x" : tensor<f32>
prim.slot @b output "x" : tensor<f32>
// expected-error @below {{is the second input labelled "x"}}
prim.slot @c input "x" : tensor<f32>

// -----

prim.entry train {}
prim.entry predict {}
// expected-error @below {{is the second train entry}}
prim.entry train {}

// -----

prim.entry train {
  // expected-error @below {{refers to @x, which is not a slot}}
  %x = prim.read @x : tensor<f32>
}

// -----

prim.slot @x input "x" : tensor<2xf32>
prim.entry train {
  // expected-error @below {{has type 'tensor<3xf32>', but @x has type 'tensor<2xf32>'}}
  %x = prim.read @x : tensor<3xf32>
}

// -----

prim.slot @y output "y" : tensor<2xf32>
prim.entry train {
  %x = prim.unreached : tensor<3xf32>
  // expected-error @below {{has type 'tensor<3xf32>', but @y has type 'tensor<2xf32>'}}
  prim.write @y, %x : tensor<3xf32>
}

// -----

prim.slot @x input "x" : tensor<f32>
prim.entry train {
  %x = prim.unreached : tensor<f32>
  // expected-error @below {{writes to @x, which is an input}}
  prim.write @x, %x : tensor<f32>
}

// -----

prim.slot @y output "y" : tensor<f32>
prim.entry train {
  %x = prim.unreached : tensor<f32>
  prim.write @y, %x : tensor<f32>
  // expected-error @below {{is the second write to @y in this entry}}
  prim.write @y, %x : tensor<f32>
}

// -----

prim.entry train {
  %x = prim.unreached : tensor<2xf32>
  %ok = arith.constant dense<true> : tensor<3xi1>
  // expected-error @below {{value has shape [2], but should have [3]}}
  prim.check %ok, %x "bad" : tensor<3xi1>, tensor<2xf32>
}

// -----

prim.entry train {
  %x = prim.unreached : tensor<?xf32, #prim.symbols<rows>>
  // expected-error @below {{are cast incompatible}}
  %y = arith.fptosi %x : tensor<?xf32, #prim.symbols<rows>> to tensor<?xi64, #prim.symbols<time>>
}

// -----

prim.entry train {
  %x = prim.unreached : tensor<?xf32, #prim.symbols<rows>>
  %t = prim.unreached : tensor<?xf32, #prim.symbols<time>>
  // expected-error @below {{encoding}}
  %y = "arith.addf"(%x, %t) : (tensor<?xf32, #prim.symbols<rows>>, tensor<?xf32, #prim.symbols<time>>) -> tensor<?xf32, #prim.symbols<rows>>
}

// -----

prim.entry train {
  %x = prim.unreached : tensor<2xf32>
  %true = arith.constant true
  // expected-error @below {{needs tensors whose dynamic dimensions are named, but has 'i1'}}
  %y = arith.select %true, %x, %x : tensor<2xf32>
}

// -----

prim.entry train {
  %x = prim.unreached : tensor<2xf32>
  %t = prim.unreached : tensor<?xf32, #prim.symbols<rows>>
  // expected-error @below {{operand has shape [rows], but should have [2]}}
  %y = "prim.binary_cross_entropy"(%x, %t) : (tensor<2xf32>, tensor<?xf32, #prim.symbols<rows>>) -> tensor<2xf32>
}

// -----

prim.entry train {
  %x = prim.unreached : tensor<2xf32>
  // expected-error @below {{lists 2 axes for a tensor of rank 1}}
  %y = prim.broadcast %x axes [0, 1] : tensor<2xf32> -> tensor<2x3xf32>
}

// -----

prim.entry train {
  %x = prim.unreached : tensor<2xf32>
  // expected-error @below {{axis 2 is out of range for 2 axes}}
  %y = prim.broadcast %x axes [2] : tensor<2xf32> -> tensor<2x3xf32>
}

// -----

prim.entry train {
  %x = prim.unreached : tensor<2x3xf32>
  // expected-error @below {{names axis 0 twice}}
  %y = prim.broadcast %x axes [0, 0] : tensor<2x3xf32> -> tensor<2x3xf32>
}

// -----

prim.entry train {
  %x = prim.unreached : tensor<2xf32>
  // expected-error @below {{input has shape [2], but should have [3]}}
  %y = prim.broadcast %x axes [1] : tensor<2xf32> -> tensor<2x3xf32>
}

// -----

prim.entry train {
  %x = prim.unreached : tensor<2x3xf32>
  // expected-error @below {{cannot regroup [2, 3] as [3]}}
  %y = prim.reshape %x : tensor<2x3xf32> -> tensor<3xf32>
}

// -----

prim.entry train {
  %x = prim.unreached : tensor<2x?xf32, #prim.symbols<rows>>
  // expected-error @below {{cannot regroup [2, rows] as [rows, 2]}}
  %y = prim.reshape %x : tensor<2x?xf32, #prim.symbols<rows>>
      -> tensor<?x2xf32, #prim.symbols<rows>>
}

// -----

prim.entry train {
  %x = prim.unreached : tensor<?xf32, #prim.symbols<rows>>
  // expected-error @below {{needs a static axis, but axis 0 is rows}}
  %y = prim.slice %x axis 0 from 0 : tensor<?xf32, #prim.symbols<rows>> -> tensor<2xf32>
}

// -----

prim.entry train {
  %x = prim.unreached : tensor<3xf32>
  // expected-error @below {{takes 2 elements from position 2 of an axis that has 3}}
  %y = prim.slice %x axis 0 from 2 : tensor<3xf32> -> tensor<2xf32>
}

// -----

prim.entry train {
  %x = prim.unreached : tensor<2x3xf32>
  // expected-error @below {{result has shape [1, 2], but should have [1, 3]}}
  %y = prim.slice %x axis 0 from 0 : tensor<2x3xf32> -> tensor<1x2xf32>
}

// -----

prim.entry train {
  %x = prim.unreached : tensor<2x3xf32>
  // expected-error @below {{input has shape [2, 3], but should have [2, 4]}}
  %y = prim.concat %x, %x axis 0 : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<4x4xf32>
}

// -----

prim.entry train {
  %x = prim.unreached : tensor<2xf32>
  // expected-error @below {{result has shape [3], but should have [4]}}
  %y = prim.concat %x, %x axis 0 : (tensor<2xf32>, tensor<2xf32>) -> tensor<3xf32>
}

// -----

prim.entry train {
  %x = prim.unreached : tensor<2xf32>
  %w = prim.unreached : tensor<2x3xf32>
  // expected-error @below {{label 1 has different extents: [3, 2]}}
  %y = prim.contract %w [0, 1], %x [1] : (tensor<2x3xf32>, tensor<2xf32>) -> tensor<2xf32>
}

// -----

prim.entry train {
  %x = prim.unreached : tensor<2xf32>
  %w = prim.unreached : tensor<2x3xf32>
  // expected-error @below {{label 1 must appear in at least two of the operands and the result}}
  %y = prim.contract %w [0, 1], %x [0] : (tensor<2x3xf32>, tensor<2xf32>) -> tensor<2xf32>
}

// -----

prim.entry train {
  %x = prim.unreached : tensor<2x3xf32>
  // expected-error @below {{needs its axes in ascending order}}
  %y = prim.reduce sum %x axes [1, 0] : tensor<2x3xf32> -> tensor<f32>
}

// -----

prim.entry train {
  %x = prim.unreached : tensor<2x3xf32>
  // expected-error @below {{result has shape [2], but should have [3]}}
  %y = prim.reduce max %x axes [0] : tensor<2x3xf32> -> tensor<2xf32>
}

// -----

prim.entry train {
  %x = prim.unreached : tensor<f32>
  // expected-error @below {{needs a sequence to give it a length}}
  %y = "prim.scan"(%x) <{operandSegmentSizes = array<i32: 1, 0, 0>}> ({
  ^bb0(%c: tensor<f32>):
    prim.yield %c : tensor<f32>
  }) : (tensor<f32>) -> tensor<f32>
}

// -----

prim.entry train {
  %x = prim.unreached : tensor<f32>
  %xs = prim.unreached : tensor<2xf32>
  // expected-error @below {{carries 2 values, but has 1 results}}
  %y = prim.scan carry(%x, %x : tensor<f32>, tensor<f32>) over(%xs : tensor<2xf32>) -> tensor<f32> {
  ^bb0(%c: tensor<f32>):
    prim.yield %c : tensor<f32>
  }
}

// -----

prim.entry train {
  %x = prim.unreached : tensor<f32>
  // expected-error @below {{needs a first axis on each sequence and output, but one is a scalar}}
  %y = prim.scan over(%x : tensor<f32>) -> tensor<2xf32> {
  ^bb0(%c: tensor<f32>):
    prim.yield %c : tensor<f32>
  }
}

// -----

prim.entry train {
  %xs = prim.unreached : tensor<2xf32>
  // expected-error @below {{has length 2, but a sequence or output has length 3}}
  %y = prim.scan over(%xs : tensor<2xf32>) -> tensor<3xf32> {
  ^bb0(%x: tensor<f32>):
    prim.yield %x : tensor<f32>
  }
}

// -----

prim.entry train {
  %xs = prim.unreached : tensor<2xf32>
  // expected-error @below {{carried results are ('tensor<f32>'), but should be ('tensor<2xf32>')}}
  %y = prim.scan carry(%xs : tensor<2xf32>) over(%xs : tensor<2xf32>) -> tensor<f32> {
  ^bb0(%c: tensor<2xf32>, %x: tensor<f32>):
    prim.yield %x : tensor<f32>
  }
}

// -----

prim.entry train {
  %xs = prim.unreached : tensor<2xf32>
  // expected-error @below {{body arguments are ('tensor<2xf32>'), but should be ('tensor<f32>')}}
  %y = prim.scan over(%xs : tensor<2xf32>) -> tensor<2xf32> {
  ^bb0(%x: tensor<2xf32>):
    prim.yield %x : tensor<2xf32>
  }
}

// -----

prim.entry train {
  %xs = prim.unreached : tensor<2xf32>
  %y = prim.scan over(%xs : tensor<2xf32>) -> tensor<2xf32> {
  ^bb0(%x: tensor<f32>):
    // expected-error @below {{values are ('tensor<2xf32>'), but should be ('tensor<f32>')}}
    prim.yield %xs : tensor<2xf32>
  }
}

// -----

prim.entry train {
  %x = prim.unreached : tensor<f32>
  // expected-error @below {{results are ('tensor<2xf32>'), but should be ('tensor<f32>')}}
  %g = "prim.grad"(%x, %x) : (tensor<f32>, tensor<f32>) -> tensor<2xf32>
}
