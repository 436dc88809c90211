from samples import write_script

write_script("train.py", "import tensorflow")
write_script("package/train.py", "import tensorflow")
