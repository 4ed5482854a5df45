# What became of a message on simreal/joint_trajectory. Each gets REFUSED, or RUNNING and then one
# of DONE, CANCELLED and ABORTED. One that is withdrawn while still being checked gets CANCELLED.

uint8 RUNNING=1   # accepted; it may still be waiting for its stamp
uint8 REFUSED=2   # not accepted; an earlier trajectory goes on
uint8 DONE=3      # the reference has reached the last point
uint8 CANCELLED=4 # by a newer trajectory, one without points, or a streamed target
uint8 ABORTED=5   # by HOLD or FAULT

std_msgs/Header header

string id            # the trajectory's header.frame_id, by which its sender can know it
uint8 state
string text          # the cause, for REFUSED, CANCELLED and ABORTED

# With RUNNING only.
float64 duration     # s
string[] joint_names
float64[] path       # rad: at most 100 of its points, row-major, in the order of `joint_names`
