data {
  int T;
  vector[T] y;
}
parameters {
  real mu;
  real phi;
  real theta;
  real<lower=0> sigma;
}
model {
  vector[T] shocks;
  shocks[1] = y[1] - mu;
  for (t in 2 : T) 
    shocks[t] = y[t] - mu - phi * y[t - 1] - theta * shocks[t - 1];
  [mu, phi, theta, sigma] ~ normal(0, 2);
  shocks[2 : ] ~ normal(0, sigma);
}

