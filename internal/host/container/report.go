package container

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// report is what the engine says of a container. Extra arguments can undo any flag of ours,
// and an engine drops limits that its kernel lacks, so only this counts.
type report struct {
	ID, Driver string
	State      struct{ Running, Paused bool }
	Config     struct {
		Env     []string
		Volumes map[string]struct{}
	}
	HostConfig struct {
		Privileged                    bool
		PidMode, IpcMode, NetworkMode string
		CapAdd, CapDrop, SecurityOpt  []string
		DeviceCgroupRules             []string
		Devices, DeviceRequests       []struct{}
		Memory, NanoCpus, CPUQuota    int64
		PidsLimit                     int64
		StorageOpt                    map[string]string
	}
	Mounts []mount
}

type mount struct {
	Type, Name, Source, Destination string
	RW                              bool
}

// checkLimits refuses a container that lacks a CPU, memory or network limit, and tells of the lesser ones.
func (h *Host) checkLimits(r report) (notices []string, _ error) {
	settings, got := h.options.Settings, r.HostConfig
	const uncapped = "the engine did not apply %s, so nothing runs; enable that cgroup controller and check docker_extra_args, or set it to 0 for no limit"
	switch {
	case settings.ContainerCPU > 0 && got.NanoCpus <= 0 && got.CPUQuota <= 0:
		return nil, fmt.Errorf(uncapped, "container_cpu")
	case settings.ContainerMemory > 0 && got.Memory <= 0:
		return nil, fmt.Errorf(uncapped, "container_memory")
	case settings.Offline() && got.NetworkMode != "none":
		return nil, fmt.Errorf("docker_network is off, but the engine gave the network %q, so nothing runs; check docker_extra_args", got.NetworkMode)
	}
	// Docker's overlayfs store accepts a size and ignores it.
	if settings.ContainerDisk > 0 && (got.StorageOpt["size"] == "" || r.Driver == "overlayfs") {
		notices = append(notices, fmt.Sprintf("container_disk is not enforced on host %s: the engine's %s storage has no disk quota here (0 asks for none)", h.Name(), r.Driver))
	}
	if got.PidsLimit <= 0 {
		notices = append(notices, "the number of processes on host "+h.Name()+" has no limit")
	}
	return notices, nil
}

func namesEngine(pair string) bool {
	return strings.HasPrefix(pair, "DOCKER_HOST=") || strings.HasPrefix(pair, "CONTAINER_HOST=")
}

func (h *Host) forwardsEngine() bool { return slices.ContainsFunc(h.options.Forward, namesEngine) }

// isolated is false wherever there is doubt.
func (r report) isolated(sandboxDir, program string) bool {
	got := r.HostConfig
	shared := func(mode string) bool { return mode == "host" || strings.Contains(mode, ":") }
	extra := func(capability string) bool {
		return !slices.Contains(strings.Fields(capabilities), strings.TrimPrefix(strings.ToUpper(capability), "CAP_"))
	}
	unconfined := func(option string) bool { return option != "no-new-privileges" && option != "no-new-privileges:true" }
	if got.Privileged || shared(got.PidMode) || shared(got.IpcMode) || shared(got.NetworkMode) ||
		len(got.Devices)+len(got.DeviceRequests)+len(got.DeviceCgroupRules) > 0 ||
		len(got.CapDrop) == 0 || slices.ContainsFunc(got.CapAdd, extra) ||
		slices.ContainsFunc(got.SecurityOpt, unconfined) || slices.ContainsFunc(r.Config.Env, namesEngine) {
		return false
	}
	return !slices.ContainsFunc(r.Mounts, func(m mount) bool {
		_, ofImage := r.Config.Volumes[m.Destination]
		switch {
		case m.Type == "tmpfs", m.Type == "volume" && ofImage && len(m.Name) == 64: // unnamed, and gone with the container
			return false
		case m.Type == "bind" && (m.Source == filepath.Join(sandboxDir, "workspace") || m.Source == filepath.Join(sandboxDir, "home")):
			info, err := os.Lstat(m.Source) // a link would lead to the user's files
			return err != nil || !info.IsDir()
		}
		return m.RW || m.Source != program && !onlyReadable(m.Source)
	})
}

// onlyReadable tells whether a read-only mount of source is just that. Such a mount stops
// neither connecting to a socket below it nor, on older engines, writing to a mount below it.
func onlyReadable(source string) bool {
	source, err := filepath.EvalSymlinks(source)
	if err != nil {
		return false
	}
	if info, err := os.Stat(source); err != nil || !info.IsDir() {
		return err == nil && info.Mode().IsRegular()
	}
	source = strings.TrimSuffix(source, "/") + "/"
	if strings.HasPrefix(source, "/run/") || strings.HasPrefix(source, "/proc/") {
		return false
	}
	for table, column := range map[string]int{"/proc/net/unix": 7, "/proc/self/mounts": 1} {
		text, err := os.ReadFile(table)
		if err != nil {
			return false
		}
		for line := range strings.Lines(string(text)) {
			fields := strings.Fields(line)
			if len(fields) <= column || !strings.HasPrefix(fields[column], "/") {
				continue
			}
			name := strings.ReplaceAll(fields[column], `\040`, " ")
			if column == 7 { // a socket goes by the name that it was given
				name = strings.Join(fields[column:], " ")
				if resolved, err := filepath.EvalSymlinks(name); err == nil {
					name = resolved
				}
			}
			if strings.HasPrefix(name, source) {
				return false
			}
		}
	}
	return true
}
