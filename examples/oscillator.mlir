// A physics-informed network. It solves u'' + 0.4 u' + 4 u = 0, with u(0) = 1 and u'(0) = 0, from
// the equation alone: the only data are the times at which to enforce it.
snn.model @oscillator {
  %t = input "t" : f64[rows, 1]

  %h1 = linear "first" %t, features = 32
  %a1 = tanh %h1
  %h2 = linear "second" %a1, features = 32
  %a2 = tanh %h2
  %free = linear "out" %a2, features = 1

  // u = 1 + tanh(t)^2 * free meets both initial conditions, whatever the network does.
  %ramp = tanh %t
  %gate = square %ramp
  %change = mul %gate, %free
  %u = add 1, %change
  output "u" %u

  %velocity = grad %u, %t
  %acceleration = grad %velocity, %t
  %drag = mul -0.4, %velocity
  %spring = mul -4, %u
  %force = add %drag, %spring
  %loss = mse %acceleration, %force
  adam %loss, lr = 3e-3
}
