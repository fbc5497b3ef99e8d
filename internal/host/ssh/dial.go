package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/host/local"
)

const connectSeconds = 15

// dial connects and logs in, with env as this machine's environment.
func (t *target) dial(ctx context.Context, env config.Env) (*ssh.Client, error) {
	timeout := t.seconds("connecttimeout", connectSeconds)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %s", timeout))
	defer cancel()
	held, release := t.agentKeys(ctx, env)
	defer release()
	signers, err := t.signers(held)
	if err != nil {
		return nil, err
	}
	trust, err := t.trust()
	if err != nil {
		return nil, err
	}
	conn, err := t.transport(ctx, env)
	if err != nil {
		return nil, err
	}
	watched := &watchedConn{Conn: conn}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	var first ssh.PublicKey
	session, channels, requests, err := ssh.NewClientConn(watched, t.address(), &ssh.ClientConfig{
		User: t.user(), Auth: []ssh.AuthMethod{ssh.PublicKeys(signers...)}, HostKeyAlgorithms: trust.algorithms(),
		HostKeyCallback: func(name string, address net.Addr, key ssh.PublicKey) error {
			if first == nil {
				first = key
				return trust.verify(name, address, key)
			} else if !sameKey(first, key) {
				return fmt.Errorf("the host key of %s changed during the connection", name)
			}
			return nil
		},
	})
	if !stop() {
		return nil, context.Cause(ctx)
	} else if err != nil && strings.Contains(err.Error(), "unable to authenticate") {
		return nil, fmt.Errorf("the server accepts no key that was offered, such as %s; check ssh_user and ssh_key, and that user's authorized_keys",
			ssh.FingerprintSHA256(signers[0].PublicKey()))
	} else if err != nil {
		return nil, err
	}
	client := ssh.NewClient(session, channels, requests)
	go watched.keepAlive(client, t.seconds("serveraliveinterval", 5), t.number("serveralivecountmax", 3))
	return client, nil
}

// agentKeys returns no keys if there is no agent, since files may do.
func (t *target) agentKeys(ctx context.Context, env config.Env) (_ []ssh.Signer, release func()) {
	socket := env["SSH_AUTH_SOCK"]
	if named := t.get("identityagent"); strings.EqualFold(named, "none") {
		socket = ""
	} else if variable, found := strings.CutPrefix(named, "$"); found && !strings.Contains(named, "/") {
		socket = env[strings.Trim(variable, "{}")]
	} else if named != "" && named != "SSH_AUTH_SOCK" {
		socket = t.tilde(t.expand(named))
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, func() {}
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	held, _ := agent.NewClient(conn).Signers()
	return held, func() { conn.Close() }
}

func (t *target) transport(ctx context.Context, env config.Env) (net.Conn, error) {
	if command := t.optional("proxycommand"); command != "" {
		return dialCommand(ctx, t.expand(command), env)
	}
	if t.jump == nil {
		return new(net.Dialer).DialContext(ctx, "tcp", t.address())
	}
	client, err := t.jump.dial(ctx, env)
	if err != nil {
		return nil, fmt.Errorf("the jump host %s: %w", t.jump, err)
	}
	conn, err := client.DialContext(ctx, "tcp", t.address())
	if err != nil {
		client.Close()
		return nil, fmt.Errorf("the jump host %s: %w", t.jump, err)
	}
	return jumpConn{conn, client}, nil
}

// jumpConn owns the connection that carries it.
type jumpConn struct {
	net.Conn
	carrier *ssh.Client
}

func (c jumpConn) Close() error { return c.carrier.Close() }

// commandConn is a ProxyCommand's streams. SSH uses no deadline.
type commandConn struct {
	net.Conn
	process host.Process
	said    func() string
}

func dialCommand(ctx context.Context, command string, env config.Env) (net.Conn, error) {
	process, err := local.New(env.Pairs()).Start(ctx, host.Command{Args: []string{"/bin/sh", "-c", "exec " + command}})
	if err != nil {
		return nil, fmt.Errorf("ProxyCommand: %w", err)
	}
	said := sync.OnceValue(func() string { return lastWords(process.Stderr()) })
	go said()
	return commandConn{process: process, said: said}, nil
}

func (c commandConn) Read(data []byte) (int, error) {
	n, err := c.process.Stdout().Read(data)
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("ProxyCommand ended: %s", c.said())
	}
	return n, err
}

func (c commandConn) Write(data []byte) (int, error) {
	if _, err := c.process.Stdin().Write(data); err != nil {
		return 0, fmt.Errorf("ProxyCommand ended: %s", c.said())
	}
	return len(data), nil
}

func (commandConn) LocalAddr() net.Addr  { return &net.TCPAddr{} }
func (commandConn) RemoteAddr() net.Addr { return &net.TCPAddr{} }

func (c commandConn) Close() error {
	defer c.process.Close()
	return c.process.Kill()
}

// watchedConn counts the silence. Any byte ends it, since on a slow link the answer to a
// keepalive can be far behind a download.
type watchedConn struct {
	net.Conn
	silence atomic.Int64 // in intervals
}

func (c *watchedConn) Read(data []byte) (int, error) {
	defer c.silence.Store(0)
	return c.Conn.Read(data)
}

func (c *watchedConn) keepAlive(client *ssh.Client, interval time.Duration, allowed int) {
	ended := make(chan struct{})
	go func() { _ = client.Wait(); close(ended) }()
	for tick := time.Tick(interval); c.silence.Load() <= int64(allowed); {
		select {
		case <-ended:
			return
		case <-tick:
			if c.silence.Add(1) == 1 {
				go answers(client)
			}
		}
	}
	c.Close()
}

// answers tells whether the server is still there.
func answers(client *ssh.Client) bool {
	_, _, err := client.SendRequest("keepalive@openssh.com", true, nil)
	return err == nil
}
