package main

import (
	"fmt"
	"log"

	"hermes/internal/host/ssh/sshtest"
)

// overSSH measures a round on an sshd of our own, on loopback. The Python Hermes is left out,
// since it would write to the real ~/.ssh.
func overSSH(round func(program, setup) (float64, error)) func(program) (float64, error) {
	return func(p program) (float64, error) {
		if !p.ours {
			return 0, errNotApplicable
		}
		server, err := sshtest.Start()
		if err != nil {
			log.Print("left out, for want of an sshd: ", err)
			return 0, errNotApplicable
		}
		defer server.Close()
		return round(p, func(in *installation) error {
			return in.configure(fmt.Sprintf("terminal: {backend: ssh, ssh_host: 127.0.0.1, ssh_port: %d, ssh_user: %q, ssh_key: %q, cwd: %q}\n",
				server.Port, server.User, server.Key, in.work))
		})
	}
}
