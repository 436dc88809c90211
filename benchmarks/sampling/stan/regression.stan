data {
  array[2] int x_shape;
  matrix[x_shape[1], x_shape[2]] x;
  vector[x_shape[1]] y;
}
parameters {
  vector[cols(x)] b;
  real<lower=0> s;
}
model {
  b ~ normal(0, 10);
  s ~ normal(0, 10);
  y ~ normal_id_glm(x, 0, b, s);
}
