# How the loop runs and how hard the arm works.
std_msgs/Header header

string mode                  # observe or control
bool engaged                 # the loop's torque is what moves the arm
bool calibrated              # false with a bare URDF

# Over the last half second.
float64 rate                 # Hz: joint states used, on their own clock
float64 tick_time            # s of work for one joint state, before and after its command; median
float64 tick_time_max        # s

# Since the start.
uint64 states                # used
uint64 missed_states         # gaps in the stamps: lost, or passed over for a newer one
uint64 rejected_states       # malformed, repeated or out of order

float64 tracking_error       # rad: the largest of `position_error`
float64 speed_scale          # below 1 while CAUTIOUS slows the motion
float64 trajectory_time      # s along the running trajectory

# In the order of `joint_names`; prismatic joints are in m and N.
string[] joint_names
float64[] position           # rad; continuous joints are unwrapped
float64[] velocity           # rad/s
float64[] reference_position # rad; equal to `position` in observe mode
float64[] reference_velocity # rad/s
float64[] position_error     # rad, reference minus measured
float64[] load               # torque as a share of its limit
float64[] heat               # 1 is where continuous torque ends up
float64[] time_left          # s until the motor is too hot at its recent load; infinite if never
float64[] doubt              # predicted spread of the torque as a share of the contact threshold
