package container

import (
	"context"
	"debug/elf"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"hermes/internal/host"
	"hermes/internal/host/claim"
)

// Places in the container.
const (
	workspacePath = "/workspace"
	programPath   = "/.hermes-sandbox"
)

const (
	capabilities = "DAC_OVERRIDE CHOWN FOWNER"
	// The engine's program adds these from its own settings, unless they are given.
	proxyVariables = "HTTP_PROXY HTTPS_PROXY FTP_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy ftp_proxy all_proxy no_proxy"
	// As process 1, this collects orphaned processes, and no command can kill it.
	idleScript = `trap exit TERM; while :; do sleep 86400 & wait $!; [ $? != 127 ] || exit; done`
)

// spec is the container that the settings call for.
type spec struct {
	name       string
	args       []string // for create, from the flags to the command
	quota      []string // flags that an engine may lack
	noProgram  error
	sandboxDir string // holds the mounts that are ours
}

// abs resolves a path on this machine.
func (h *Host) abs(name string) string {
	facts, _ := h.engine.machine.Facts(context.Background()) // the local host always knows
	return host.Abs(facts, h.options.LaunchDir, name)
}

func (h *Host) throwAway() bool {
	return !h.options.Settings.ContainerPersistent || !h.options.Settings.DockerPersist
}

// task is the label, and the folder in sandboxes/docker, of the host with a name.
func task(name string) string {
	if name == "" {
		return "default"
	}
	return "host-" + claim.Digest(name)[:8]
}

func (h *Host) spec(owner string, from image) (spec, error) {
	o, settings := h.options, h.options.Settings
	s := spec{sandboxDir: filepath.Join(h.stateDir(), task(o.Name))}
	args := []string{
		"--label", "hermes-agent=1", "--label", "hermes-profile=" + o.Home.Profile,
		"--label", "hermes-task-id=" + task(o.Name), "--label", ownerLabel + "=" + owner,
		"--cap-drop", "ALL", "--security-opt", "no-new-privileges", "--pids-limit", "256", "--no-healthcheck",
	}
	for capability := range strings.FieldsSeq(capabilities) {
		args = append(args, "--cap-add", capability)
	}
	for name := range strings.FieldsSeq(proxyVariables) {
		args = append(args, "--env", name+"=")
	}
	if h.engine.isPodman() {
		args = append(args, "--http-proxy=false")
	}
	if settings.ContainerCPU > 0 {
		args = append(args, "--cpus", strconv.FormatFloat(settings.ContainerCPU, 'f', -1, 64))
	}
	if settings.ContainerMemory > 0 {
		args = append(args, "--memory", fmt.Sprintf("%dm", settings.ContainerMemory))
	}
	if settings.ContainerDisk > 0 {
		s.quota = []string{"--storage-opt", fmt.Sprintf("size=%dm", settings.ContainerDisk)}
	}
	if settings.Offline() {
		args = append(args, "--network", "none")
	}
	if settings.DockerRunAsHostUser {
		args = append(args, "--user", fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()), "--env", "HOME=/root")
		if h.engine.isPodman() && os.Getuid() != 0 {
			args = append(args, "--userns", "keep-id")
		}
	}
	volumes, extra := splitVolumes(settings.DockerExtraArgs)
	mounts, err := h.mounts(slices.Concat(settings.DockerVolumes, volumes), s.sandboxDir, from)
	if err != nil {
		return s, err
	}
	var version string // a mounted file stays the old one when it is replaced
	if version, s.noProgram = programVersion(o.Program, from); s.noProgram == nil {
		mounts = append(mounts, bind(o.Program, programPath, "readonly")...)
	}
	extra = slices.DeleteFunc(extra, func(arg string) bool { return arg == "--no-new-privileges" })
	s.args = slices.Concat(args, mounts, extra, []string{"--entrypoint", "/bin/sh", from.ID, "-c", idleScript})
	s.name = namePrefix(o.Name) + claim.Digest(slices.Concat(s.args, s.quota, []string{version, fmt.Sprint(h.throwAway())})...)
	return s, nil
}

// splitVolumes takes each -v SOURCE:TARGET out of args, since the engine would create a missing source.
func splitVolumes(args []string) (volumes, rest []string) {
	for i := 0; i < len(args); i++ {
		value, last := "", i
		switch arg := args[i]; {
		case (arg == "-v" || arg == "--volume") && i+1 < len(args):
			value, last = args[i+1], i+1
		case strings.HasPrefix(arg, "--volume="):
			value = strings.TrimPrefix(arg, "--volume=")
		case strings.HasPrefix(arg, "-v"):
			value = strings.TrimPrefix(arg[2:], "=")
		}
		if strings.Contains(value, ":") {
			volumes, i = append(volumes, value), last
		} else {
			rest = append(rest, args[i])
		}
	}
	return volumes, rest
}

func namePrefix(hostName string) string { return "hermes-" + task(hostName) + "-" }

// mounts gives the user's mounts, and ours wherever those leave room.
func (h *Host) mounts(volumes []string, sandboxDir string, from image) (args []string, _ error) {
	settings := h.options.Settings
	var taken []string
	free := func(target string) bool {
		target = path.Clean(target)
		defer func() { taken = append(taken, target) }()
		return !slices.Contains(taken, target)
	}
	for _, volume := range volumes {
		parts := strings.Split(strings.TrimSpace(volume), ":")
		if len(parts) < 2 || len(parts) > 3 || parts[0] == "" || !path.IsAbs(parts[1]) || !free(parts[1]) {
			return nil, fmt.Errorf("docker_volumes or docker_extra_args has the volume %q; write SOURCE:/TARGET or SOURCE:/TARGET:ro, and each target once", volume)
		}
		flags, err := h.volume(parts[0], parts[1], strings.Join(parts[2:], ""))
		if err != nil {
			return nil, err
		}
		args = append(args, flags...)
	}
	if dir := h.Workdir(); dir != "" && free(dir) {
		args = append(args, bind(dir, dir)...)
	}
	if settings.DockerMountCwd {
		if !free(workspacePath) {
			return nil, errors.New("docker_mount_cwd_to_workspace needs /workspace, which docker_volumes or agent.workdir takes; drop one of them")
		}
		args = append(args, bind(h.options.LaunchDir, workspacePath)...)
	}
	for _, own := range [][2]string{{"workspace", workspacePath}, {"home", "/root"}} {
		source, target := filepath.Join(sandboxDir, own[0]), own[1]
		if !free(target) {
			continue
		} else if !settings.ContainerPersistent {
			args = append(args, "--tmpfs", target+":rw,exec,nosuid,mode=1777")
			continue
		}
		err := os.MkdirAll(source, 0o700)
		if err == nil && target == workspacePath && from.Config.User != "" { // the image's user is not us; the folders above stay closed
			_ = os.Chmod(source, 0o777) // that user may have taken it over
		}
		if err != nil {
			return nil, err
		}
		args = append(args, bind(source, target)...)
	}
	for _, tmpfs := range []string{"/tmp:rw,exec,nosuid,mode=1777,size=512m", "/var/tmp:rw,noexec,nosuid,mode=1777,size=256m", "/run:rw,noexec,nosuid,size=64m"} {
		if target, _, _ := strings.Cut(tmpfs, ":"); free(target) {
			args = append(args, "--tmpfs", tmpfs)
		}
	}
	return args, nil
}

func (h *Host) volume(source, target, options string) ([]string, error) {
	if strings.ContainsAny(source[:1], "/.~") || strings.Contains(source, "/") { // or it names a volume
		switch source = h.abs(source); options {
		case "", "rw":
			return bind(source, target), nil
		case "ro":
			return bind(source, target, "readonly"), nil
		}
		// Only --volume takes SELinux labels, and it would create a missing source.
		if _, err := os.Stat(source); err != nil {
			return nil, fmt.Errorf("docker_volumes: %w; create it, or change the setting", err)
		}
	}
	return []string{"--volume", strings.TrimSuffix(source+":"+target+":"+options, ":")}, nil
}

// bind has the engine refuse a source that is missing on its own machine.
func bind(source, target string, options ...string) []string {
	var line strings.Builder
	_ = csv.NewWriter(&line).WriteAll([][]string{append([]string{"type=bind", "source=" + source, "target=" + target}, options...)})
	return []string{"--mount", strings.TrimSuffix(line.String(), "\n")}
}

// programVersion identifies this program's file, or says why it cannot run in an image.
func programVersion(program string, in image) (string, error) {
	if program == "" {
		return "", errors.New("the container was made without this program, since no path limit was set")
	}
	if in.OS != runtime.GOOS || in.Architecture != runtime.GOARCH {
		return "", fmt.Errorf("this program is built for %s/%s, and the image for %s/%s; run Hermes on the image's platform",
			runtime.GOOS, runtime.GOARCH, in.OS, in.Architecture)
	}
	file, err := elf.Open(program)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return "", fmt.Errorf("%s is not a static program, so it cannot run in the container; build it with CGO_ENABLED=0", program)
	}
	info, err := os.Stat(program)
	if err != nil {
		return "", err
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano()), nil
}
