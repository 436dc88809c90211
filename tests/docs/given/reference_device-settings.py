from samples import write_script

write_script()
