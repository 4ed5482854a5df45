# Each joint's friction. Arrays are in the order of `joint_names`; prismatic joints are in N and m.
std_msgs/Header header

string[] joint_names
float64[] coulomb        # Nm
float64[] coulomb_stddev # Nm
float64[] viscous        # Nm s/rad
float64[] viscous_stddev # Nm s/rad
bool[] observable        # the joint has moved lately
