functions {
  vector slope(real t, vector level, real uptake, real half, real most) {
    return 15 * uptake * exp(-uptake * t) - most * level ./ (half + level);
  }
}
data {
  int N;
  array[N] real times;
  vector[N] y;
}
parameters {
  real<lower=0> uptake;
  real<lower=0> half;
  real<lower=0> most;
  real<lower=0> sigma;
}
model {
  array[N] vector[1] levels = ode_rk45_tol(slope, [0]', 0, times, 1e-6, 1e-6,
                                           4096, uptake, half, most);
  [uptake, half, most, sigma] ~ cauchy(0, 1);
  y ~ lognormal(log(levels[ : , 1]), sigma);
}

