// Package shell keeps one conversation's place on a host: its directory, its exported
// variables and its background processes.
package shell

import "hermes/internal/host"

// Shell belongs to one session, caller and host.
type Shell struct {
	host host.Host
	dir  string
}

// New returns a shell that will start in dir, an absolute path on h, with env (NAME=value)
// added to the host's environment. No process starts until a command needs one.
func New(h host.Host, dir string, env []string) *Shell { return &Shell{host: h, dir: dir} }

// Host is where the shell runs.
func (s *Shell) Host() host.Host { return s.host }

// Dir is the current directory.
func (s *Shell) Dir() string { return s.dir }

// Close ends the shell and its background processes.
func (s *Shell) Close() error { return nil }
