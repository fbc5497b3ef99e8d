package sandbox

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// A stand-in joins the keeper: it sends its three streams and a request, and then waits for one
// byte, the exit code. To the inner host it is the command, so when it is killed, so is the command.
type request struct {
	Args, Env []string
	Dir       string
}

// sentRequest is a request as JSON, whose strings would spoil text that is not UTF-8. No part can hold a NUL.
type sentRequest struct {
	Words []byte // the directory, the arguments and the environment
	Args  int
}

func (r request) write(w io.Writer) error {
	data, _ := json.Marshal(sentRequest{[]byte(strings.Join(slices.Concat([]string{r.Dir}, r.Args, r.Env), "\x00")), len(r.Args)})
	_, err := w.Write(data)
	return err
}

func readRequest(from io.Reader) (request, error) {
	var sent sentRequest
	if err := json.NewDecoder(from).Decode(&sent); err != nil {
		return request{}, err
	}
	words := strings.Split(string(sent.Words), "\x00")
	if sent.Args < 0 || sent.Args >= len(words) {
		return request{}, errors.New("malformed request")
	}
	return request{Dir: words[0], Args: words[1 : 1+sent.Args], Env: words[1+sent.Args:]}, nil
}

const exitKilled = 128 + int(unix.SIGKILL)

// listen makes the keeper's socket, which outlives exec. Other sandboxes cannot reach it:
// Landlock scopes abstract sockets, and where it does not, seccomp refuses them all.
func listen() (fd int, address string, err error) {
	address = "@hermes-sandbox-" + rand.Text()
	if fd, err = unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0); err == nil {
		err = errors.Join(unix.Bind(fd, &unix.SockaddrUnix{Name: address}), unix.Listen(fd, unix.SOMAXCONN))
	}
	if err != nil {
		return 0, "", fmt.Errorf("make the keeper's socket: %w", err)
	}
	return fd, address, nil
}

func isOurUser(socket int) bool {
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	return err == nil && int(peer.Uid) == os.Geteuid()
}

// serve is the keeper. It has no right that its commands lack, so they gain nothing by fooling it.
func serve(descriptor string, env []string) int {
	listener, err := strconv.Atoi(descriptor)
	if err != nil {
		return cannotRun(os.Stderr, err)
	}
	unix.CloseOnExec(listener)
	hideProcess()                                                                  // its /proc/PID/exe leads to a mount that is not read-only
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGTERM) // from a broad pkill
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		_ = unix.Shutdown(listener, unix.SHUT_RDWR)
	}()
	var commands sync.WaitGroup
	defer commands.Wait()
	for {
		fd, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC)
		switch {
		case errors.Is(err, unix.EINTR), errors.Is(err, unix.ECONNABORTED):
		case err != nil:
			unix.Close(listener)
			return 0
		case !isOurUser(fd):
			unix.Close(fd)
		default:
			commands.Go(func() { attend(fd, env) })
		}
	}
}

func attend(fd int, env []string) {
	streams := receiveStreams(fd)
	_ = unix.SetNonblock(fd, true) // so that closing it ends a read
	standIn := os.NewFile(uintptr(fd), "stand-in")
	defer standIn.Close()
	defer closeAll(streams)
	if r, err := readRequest(standIn); err == nil && len(streams) == 3 && len(r.Args) > 0 {
		r.Env = slices.Concat(env, r.Env)
		_, _ = standIn.Write([]byte{byte(r.run(streams, standIn))})
	}
}

func receiveStreams(fd int) (streams []*os.File) {
	control := make([]byte, unix.CmsgSpace(3*4))
	_, n, _, _, _ := unix.Recvmsg(fd, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	messages, _ := unix.ParseSocketControlMessage(control[:max(n, 0)])
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message)
		for _, fd := range fds {
			streams = append(streams, os.NewFile(uintptr(fd), "stream"))
		}
	}
	return streams
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}

func (r request) run(streams []*os.File, standIn io.Reader) int {
	// If the keeper is killed, the stand-in reports the command as killed, so it must be.
	// The kernel ties that to the thread that started it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd := exec.Command(r.Args[0], r.Args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = r.Dir, r.Env, streams[0], streams[1], streams[2]
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: unix.SIGKILL}
	if err := cmd.Start(); err != nil {
		return cannotRun(streams[2], err)
	}
	closeAll(streams)
	go func() {
		_, _ = io.Copy(io.Discard, standIn)
		if cmd.Process.Signal(unix.Signal(0)) == nil { // or the number may be someone else's by now
			_ = unix.Kill(-cmd.Process.Pid, unix.SIGKILL)
		}
	}()
	return exitCodeOf(cmd)
}

// exitCodeOf waits for a command, and reports its end as a shell would.
func exitCodeOf(cmd *exec.Cmd) int {
	if _ = cmd.Wait(); cmd.ProcessState == nil {
		return exitCannotRun
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return cmd.ProcessState.ExitCode()
}

// join is the stand-in. The names of the variables to send are joined by "=".
func join(address, names string, args, env []string) int {
	keeper, err := sendStreams(address)
	if err != nil {
		return cannotRun(os.Stderr, fmt.Errorf("reach the keeper: %w", err))
	}
	wanted := strings.Split(names, "=")
	r := request{Args: args, Env: keepVariables(env, func(name string) bool { return slices.Contains(wanted, name) })}
	if r.Dir, err = unix.Getwd(); err == nil {
		err = r.write(keeper)
	}
	if err != nil {
		return cannotRun(os.Stderr, err)
	}
	// The streams must end when the command's own copies do.
	closeAll([]*os.File{os.Stdin, os.Stdout, os.Stderr})
	var code [1]byte
	if _, err := io.ReadFull(keeper, code[:]); err != nil {
		return exitKilled
	}
	return int(code[0])
}

func sendStreams(address string) (*os.File, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.Connect(fd, &unix.SockaddrUnix{Name: address}); err != nil {
		return nil, err
	}
	if !isOurUser(fd) {
		return nil, errors.New("another user has taken its address")
	}
	return os.NewFile(uintptr(fd), "keeper"), unix.Sendmsg(fd, []byte{0}, unix.UnixRights(0, 1, 2), nil, 0)
}
