// Ends an iteration of a recorded loop, and says whether another follows.
bool goes_on = $count == 0;
for (u32 i = 0; i < $count && !goes_on; ++i) goes_on = $flags[i] != 0;
set_loop_condition($condition, --*$left > 0 && goes_on && ($count == 0 || *$fault == 0));
