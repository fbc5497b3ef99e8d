// Package sshtest runs a real sshd on a loopback port, for tests and benchmarks.
package sshtest

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/crypto/ssh"

	"hermes/internal/realtest"
)

const sshd = "/usr/sbin/sshd"

// Server lets any user in who has Key.
type Server struct {
	Dir  string // for its files; anyone may enter it
	Port int
	Key  string // the file of a private key
	User string // whoever runs the test
	Home string // that user's HOME on this server, a scratch folder

	listener net.Listener
	running  sync.WaitGroup
	mu       sync.Mutex
	clients  []*net.TCPConn
}

// New starts a server for the length of a test.
func New(t testing.TB, settings ...string) *Server {
	t.Helper()
	realtest.Program(t, sshd)
	s, err := Start(settings...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// Start starts a server. The settings are lines of sshd_config that go before its own; a
// Subsystem line replaces SFTP.
func Start(settings ...string) (_ *Server, err error) {
	self, err := user.Current()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "hermes-sshd-")
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	s := &Server{Dir: dir, Key: dir + "/key", User: self.Username, Home: dir + "/home"}
	config := strings.Join(settings, "\n")
	if !strings.Contains(config, "Subsystem") {
		config += "\nSubsystem sftp internal-sftp"
	}
	config += fmt.Sprintf("\nHostKey %[1]s/host_key\nAuthorizedKeysFile %[1]s/key.pub\nStrictModes no\nPasswordAuthentication no\n"+
		"KbdInteractiveAuthentication no\nPermitUserRC no\nMatch User %s\nSetEnv HOME=%s\n", dir, s.User, s.Home)
	if os.Geteuid() == 0 {
		err = os.MkdirAll("/run/sshd", 0o755)
	}
	err = errors.Join(err, os.Chmod(dir, 0o755), os.Mkdir(s.Home, 0o700), WriteKey(s.Key), WriteKey(dir+"/host_key"),
		os.WriteFile(dir+"/sshd_config", []byte(config), 0o600))
	if err == nil {
		s.listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	s.Port = s.listener.Addr().(*net.TCPAddr).Port
	s.running.Go(s.accept)
	return s, nil
}

// accept hands each socket to an sshd of its own, as inetd does. So there is no race for the
// port, and no daemon to outlive a killed test.
func (s *Server) accept() {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			return
		}
		client := conn.(*net.TCPConn)
		s.mu.Lock()
		s.clients = append(s.clients, client)
		s.mu.Unlock()
		s.running.Go(func() {
			defer client.Close()
			if socket, err := client.File(); err == nil {
				defer socket.Close()
				command := exec.Command(sshd, "-i", "-f", s.Dir+"/sshd_config", "-E", s.Dir+"/log")
				command.Stdin, command.Stdout = socket, socket
				_ = command.Run() // the log tells
			}
		})
	}
}

// Connections counts those made so far.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.clients)
}

// Close drops every connection, and removes the files.
func (s *Server) Close() {
	s.listener.Close()
	s.mu.Lock()
	for _, client := range s.clients {
		_ = client.CloseRead() // most are closed already
	}
	s.mu.Unlock()
	s.running.Wait()
	os.RemoveAll(s.Dir)
}

// NeedTerminals skips a test where sshd cannot open a terminal: without root, it drops the
// connection unless new terminals already belong to the group tty.
func NeedTerminals(t testing.TB) {
	t.Helper()
	group, err := user.LookupGroup("tty")
	if os.Geteuid() == 0 || err != nil {
		return
	}
	master, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer master.Close()
	defer terminal.Close()
	if info, err := terminal.Stat(); err != nil || fmt.Sprint(info.Sys().(*syscall.Stat_t).Gid) != group.Gid {
		realtest.Missing(t, "on this machine, sshd needs root to open a terminal")
	}
}

// WriteKey writes a new private key to file, and its public half to file.pub.
func WriteKey(file string) error {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return err
	}
	key, err := ssh.NewPublicKey(public)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(file, pem.EncodeToMemory(block), 0o600), os.WriteFile(file+".pub", ssh.MarshalAuthorizedKey(key), 0o644))
}

// AddUser adds an unprivileged user with a login shell, for the length of a test.
func (s *Server) AddUser(t testing.TB, shell string) (name, home string) {
	t.Helper()
	if os.Geteuid() != 0 {
		realtest.Missing(t, "adding a user takes root")
	}
	name = "hermes-t-" + strings.ToLower(rand.Text()[:10])
	home = filepath.Join(s.Dir, name)
	run := func(args ...string) error {
		if output, err := exec.Command(realtest.Program(t, args[0]), args[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%q: %w: %s", args, err, output)
		}
		return nil
	}
	if err := run("useradd", "--no-log-init", "-m", "-k", "/dev/null", "-K", "SUB_UID_COUNT=0", "-K", "SUB_GID_COUNT=0",
		"-d", home, "-p", "*", "-s", realtest.Program(t, shell), name); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := run("userdel", "-f", name); err != nil {
			t.Error(err)
		}
	})
	if err := os.Chmod(home, 0o700); err != nil {
		t.Fatal(err)
	}
	return name, home
}
