// The CPU time that a container or a service manager allows this process. Threads beyond it are only
// throttled.
#pragma once

/// In cores, rounded up; 0 if there is no limit. `groups` is the path of /proc/self/cgroup, and `root` that
/// of /sys/fs/cgroup.
int readCpuQuota(const char *groups, const char *root);
/// `cores`, or this process's quota if that is less. The quota is read once.
int withinQuota(int cores);
