// A universal differential equation: a known ring of 11 reactions, and a network that learns the 7
// terms which the ring leaves out.
snn.model @ude {
  %start = input "start" : f32[rows, 11]
  %observed = input "observed" : f32[rows, 51, 11]

  %species = arange : f32[11]
  %exponents = div %species, 10
  %rates = pow 3, %exponents
  %saves = arange : f32[51]
  %times = mul %saves, 0.1

  %solution = odeint %t in %times, %y = %start, method = dopri5, rtol = 1e-4, atol = 1e-6 {
    %next = roll %y, shift = -1
    %boost = add %next, 1
    %decay = mul %rates, %y
    %outflow = mul %decay, %boost
    %inflow = roll %outflow, shift = 1
    %known = sub %inflow, %outflow

    %hidden = linear "hidden" %y, features = 32
    %active = tanh %hidden
    %terms = linear "terms" %active, features = 7
    %padded = pad %terms, widths = [0, 4]
    %learned = mul %padded, 0.1
    %slope = add %known, %learned
    yield %slope
  }
  %path = transpose %solution, axes = [1, 0, 2]
  output "path" %path

  %loss = mse %path, %observed
  adam %loss
}
