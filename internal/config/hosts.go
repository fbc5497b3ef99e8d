package config

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Terminal says where and how commands run.
type Terminal struct {
	Host
	Hosts          map[string]Host `yaml:"hosts"`
	Sandbox        string          `yaml:"sandbox" enum:"off|none workspace|on"`
	Timeout        Seconds         `yaml:"timeout" min:"1" env:"TERMINAL_TIMEOUT"`
	EnvPassthrough []string        `yaml:"env_passthrough" env:"TERMINAL_ENV_PASSTHROUGH"`
}

// Host is one place to run tools: the profile's own, or one of terminal.hosts. Only the
// profile's own reads the variables.
type Host struct {
	Backend string `yaml:"backend" enum:"local docker podman ssh singularity kubernetes modal daytona vercel_sandbox" env:"TERMINAL_ENV"`
	Cwd     string `yaml:"cwd" env:"TERMINAL_CWD"`

	SSHHost string `yaml:"ssh_host" env:"TERMINAL_SSH_HOST"`
	SSHUser string `yaml:"ssh_user" env:"TERMINAL_SSH_USER"`
	SSHPort int    `yaml:"ssh_port" env:"TERMINAL_SSH_PORT"` // 0 leaves it to ~/.ssh/config
	SSHKey  string `yaml:"ssh_key" env:"TERMINAL_SSH_KEY"`

	ContainerCPU        float64   `yaml:"container_cpu" env:"TERMINAL_CONTAINER_CPU"`
	ContainerMemory     Megabytes `yaml:"container_memory" env:"TERMINAL_CONTAINER_MEMORY"`
	ContainerDisk       Megabytes `yaml:"container_disk" env:"TERMINAL_CONTAINER_DISK"`
	ContainerPersistent bool      `yaml:"container_persistent" env:"TERMINAL_CONTAINER_PERSISTENT"`

	DockerImage         string            `yaml:"docker_image" env:"TERMINAL_DOCKER_IMAGE"`
	DockerNetwork       string            `yaml:"docker_network" enum:"on|bridge|default off|none" env:"TERMINAL_DOCKER_NETWORK"`
	DockerForwardEnv    []string          `yaml:"docker_forward_env" env:"TERMINAL_DOCKER_FORWARD_ENV"`
	DockerEnv           map[string]string `yaml:"docker_env" env:"TERMINAL_DOCKER_ENV"`
	DockerVolumes       []string          `yaml:"docker_volumes" env:"TERMINAL_DOCKER_VOLUMES"`
	DockerExtraArgs     []string          `yaml:"docker_extra_args" env:"TERMINAL_DOCKER_EXTRA_ARGS"`
	DockerMountCwd      bool              `yaml:"docker_mount_cwd_to_workspace" env:"TERMINAL_DOCKER_MOUNT_CWD_TO_WORKSPACE"`
	DockerRunAsHostUser bool              `yaml:"docker_run_as_host_user" env:"TERMINAL_DOCKER_RUN_AS_HOST_USER"`
	DockerPersist       bool              `yaml:"docker_persist_across_processes" env:"TERMINAL_DOCKER_PERSIST_ACROSS_PROCESSES"`
	DockerOrphanReaper  bool              `yaml:"docker_orphan_reaper" env:"TERMINAL_DOCKER_ORPHAN_REAPER"`

	Sandboxes
}

func defaultHost(backend string) Host {
	return Host{
		Backend: backend, Cwd: ".", Sandboxes: defaultSandboxes(),
		ContainerCPU: 1, ContainerMemory: 5120, ContainerDisk: 51200, ContainerPersistent: true,
		DockerImage: "nikolaik/python-nodejs:python3.11-nodejs20", DockerNetwork: "on", DockerPersist: true, DockerOrphanReaper: true,
	}
}

// InContainer tells whether the host is a Docker or Podman container.
func (h Host) InContainer() bool { return h.Backend == "docker" || h.Backend == "podman" }

// HostNames lists terminal.hosts in order.
func (t Terminal) HostNames() []string { return slices.Sorted(maps.Keys(t.Hosts)) }

// Megabytes is a size that is written as a number of them, or as 512m or 5g.
type Megabytes int

func parseMegabytes(text string) (float64, error) {
	text = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(text), "b"), "i")
	scale := 1.0
	for unit, factor := range map[string]float64{"m": 1, "g": 1 << 10, "t": 1 << 20} {
		if number, found := strings.CutSuffix(text, unit); found {
			text, scale = number, factor
			break
		}
	}
	number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return number * scale, err
}

// checkHosts refuses a host that does not say where it is, since no default would be safe.
func (l *loader) checkHosts() {
	check := func(path []string, host Host) {
		l.checkSandbox(path, host)
		if host.Backend == "" {
			l.fault(path, l.file.at(path...), "needs a backend: ssh, docker or local")
		} else if path = under(path, "backend"); host.Backend == "ssh" && host.SSHHost == "" {
			l.fault(path, l.file.at(path...), "is ssh, so ssh_host must name the machine; set that first")
		}
	}
	check([]string{"terminal"}, l.Terminal.Host)
	for _, name := range l.Terminal.HostNames() {
		check([]string{"terminal", "hosts", name}, l.Terminal.Hosts[name])
	}
}

// CodeExecution bounds execute_code.
type CodeExecution struct {
	Mode         string  `yaml:"mode" enum:"project strict"`
	Timeout      Seconds `yaml:"timeout" min:"1"`
	MaxToolCalls int     `yaml:"max_tool_calls"`
}

// Checkpoints switches on and bounds the snapshots that /rollback restores.
type Checkpoints struct {
	Enabled          bool    `yaml:"enabled"`
	MaxSnapshots     int     `yaml:"max_snapshots" min:"1"`
	MaxTotalSizeMB   int     `yaml:"max_total_size_mb" min:"1"`
	MaxFileSizeMB    int     `yaml:"max_file_size_mb" min:"1"`
	AutoPrune        bool    `yaml:"auto_prune"`
	RetentionDays    int     `yaml:"retention_days"`
	DeleteOrphans    bool    `yaml:"delete_orphans"`
	MinIntervalHours float64 `yaml:"min_interval_hours"`
}
