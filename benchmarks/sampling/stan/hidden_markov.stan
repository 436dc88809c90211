data {
  int N;
  vector[N] y;
}
parameters {
  simplex[2] theta1;
  simplex[2] theta2;
  positive_ordered[2] mu;
}
model {
  matrix[2, 2] moves = log(append_col(theta1, theta2));
  vector[2] paths = -square(y[1] - mu) / 2;
  for (t in 2 : N) 
    paths = [log_sum_exp(paths + moves[1]'), log_sum_exp(paths + moves[2]')]'
            - square(y[t] - mu) / 2;
  mu ~ normal([3, 10], 1);
  target += log_sum_exp(paths);
}

