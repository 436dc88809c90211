from samples import classifier, write_table

classifier()
write_table("train.csv", 1000, seed=0)
write_table("test.csv", 200, seed=1)
