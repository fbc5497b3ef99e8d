package ssh

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"hermes/internal/config"
	"hermes/internal/host/ssh/sshtest"
	"hermes/internal/realtest"
)

func keygen(t *testing.T, args ...string) {
	t.Helper()
	if output, err := exec.Command(realtest.Program(t, "ssh-keygen"), append([]string{"-q"}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

// agentWith serves an SSH agent that holds the keys in files, and returns its socket.
func agentWith(t *testing.T, dir string, files ...string) string {
	keyring := agent.NewKeyring()
	for _, file := range files {
		key, err := ssh.ParseRawPrivateKey([]byte(read(file)))
		must(t, err)
		must(t, keyring.Add(agent.AddedKey{PrivateKey: key}))
	}
	listener, err := net.Listen("unix", dir+"/agent")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _ = agent.ServeAgent(keyring, conn) }()
		}
	}()
	return dir + "/agent"
}

func TestKeys(t *testing.T) {
	t.Parallel()
	server := sshtest.New(t, "MaxAuthTries 1")
	settings, other := settingsFor(t, server), server.Dir+"/other"
	must(t, sshtest.WriteKey(other))
	goodFirst, otherFirst := agentWith(t, server.Dir, server.Key, other), agentWith(t, server.Home, other, server.Key)

	settings.Key, settings.Local["SSH_AUTH_SOCK"] = "", goodFirst
	must(t, connects(t, settings))
	settings.Key = other
	if connects(t, settings) == nil {
		t.Error("the agent's key was offered beside ssh_key")
	}
	keygen(t, "-p", "-a", "1", "-N", "passphrase", "-f", server.Key)
	settings.Key, settings.Local["SSH_AUTH_SOCK"] = server.Key, otherFirst
	must(t, connects(t, settings))
	delete(settings.Local, "SSH_AUTH_SOCK")
	says(t, connects(t, settings), "ssh-add "+server.Key)
}

func TestCertificates(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, name := range []string{"/ca", "/user", "/host"} {
		must(t, sshtest.WriteKey(dir+name))
	}
	keygen(t, "-s", dir+"/ca", "-I", "host", "-h", "-n", "127.0.0.1", dir+"/host.pub")
	server := sshtest.New(t, "TrustedUserCAKeys "+dir+"/ca.pub", "HostKey "+dir+"/host", "HostCertificate "+dir+"/host-cert.pub")
	settings := settingsFor(t, server)
	settings.Key = dir + "/user"
	write(t, settings.Local["HOME"]+"/.ssh/known_hosts", fmt.Sprintf("@cert-authority [127.0.0.1]:%d %s", server.Port, read(dir+"/ca.pub")))
	says(t, connects(t, settings), "accepts no key")
	keygen(t, "-s", dir+"/ca", "-I", "user", "-n", server.User, dir+"/user.pub")
	must(t, connects(t, settings))
}

func TestHostKeys(t *testing.T) {
	t.Parallel()
	second := t.TempDir() + "/ecdsa"
	keygen(t, "-t", "ecdsa", "-N", "", "-f", second)
	server := sshtest.New(t, "HostKey "+second)
	settings := settingsFor(t, server)
	dir, name := settings.Local["HOME"]+"/.ssh/", fmt.Sprintf("[127.0.0.1]:%d", server.Port)

	write(t, dir+"config", "StrictHostKeyChecking yes")
	says(t, connects(t, settings), "is new")
	must(t, os.Remove(dir+"config"))
	write(t, dir+"known_hosts", "# no newline")
	must(t, connects(t, settings))
	keygen(t, "-F", name, "-f", dir+"known_hosts")
	must(t, sshtest.WriteKey(server.Dir+"/host_key"))
	says(t, connects(t, settings), "has changed", "line 2", "-R '"+name+"'")

	known := name + " " + strings.TrimSpace(read(second+".pub")) + "\r\n"
	write(t, dir+"known_hosts", known)
	if must(t, connects(t, settings)); read(dir+"known_hosts") != known {
		t.Error("the known ECDSA key did not do")
	}

	const malformed = "old.example 1024 35 1234567\n<<<<<<< HEAD\ncut.example ssh-ed25519 AAAAC3Nz\n"
	write(t, dir+"known_hosts", malformed+known)
	must(t, connects(t, settings))
	write(t, dir+"known_hosts", malformed+name+" "+read(server.Key+".pub"))
	says(t, connects(t, settings), "has changed", dir+"known_hosts, line 4")
	write(t, dir+"known_hosts", "\ufeff"+name+" "+read(server.Key+".pub"))
	says(t, connects(t, settings), "has changed", dir+"known_hosts, line 1")
	write(t, dir+"known_hosts", malformed)
	says(t, connects(t, settings), "line 1", "mend")
}

func TestProxies(t *testing.T) {
	t.Parallel()
	jump, server := sshtest.New(t), sshtest.New(t)
	settings := Settings{Local: config.Env{"HOME": t.TempDir(), "PATH": os.Getenv("PATH")}}
	write(t, settings.Local["HOME"]+"/.ssh/config", fmt.Sprintf(`Host gate
  Port %[1]d
  IdentityFile %[2]s
Host jumped
  ProxyJump gate,gate
Host piped
  ProxyCommand %[5]s -F none -i %[2]s -o UserKnownHostsFile=/dev/null -o StrictHostKeyChecking=no -p %[1]d -W %%h:%%p 127.0.0.1
Host broken
  ProxyCommand sh -c 'echo no tunnel >&2'
Host *
  HostName 127.0.0.1
  Port %[3]d
  IdentityFile %[4]s
`, jump.Port, jump.Key, server.Port, server.Key, realtest.Program(t, "ssh")))
	for _, settings.Host = range []string{"jumped", "piped"} {
		expect(t, open(t, settings), "echo $HOME", server.Home)
	}
	if got := jump.Connections(); got != 3 {
		t.Errorf("the jump host had %d connections", got)
	}
	settings.Host = "broken"
	says(t, connects(t, settings), "no tunnel")
}

func TestConfig(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"\uFEFFhost db\r\n\tHOSTNAME = \"10.0.0.5\" # main\r\n User=a\r\nPort 2\r\n": "a@10.0.0.5:2",
		"Include conf.d/*\nUser b":                                               "a@included:22",
		"Host other\nInclude conf.d/*\nHost *\nUser b":                           "b@db:22",
		"Host d? !db\nPort 2\nHost x d*\nHostName %h.lan\nUser a":                "a@db.lan:22",
		"HostName real\nMatch host db\nPort 2\nMatch host x,real\nUser a":        "a@real:22",
		"User a\nMatch originalhost db !user a\nPort 2\nMatch all\nPort 3":       "a@db:3",
		"User a\nMatch exec true\nHostName elsewhere":                            "line 3: HostName depends on a Match",
		"User a\nMatch exec true\nInclude conf.d/*":                              "depends on a Match",
		"User a\nMatch host x exec true\nPort 2\nMatch exec true\nCompression y": "a@db:22",
		"User a\nHost db\nProxyJump j@one:2,two\nProxyCommand ignored":           "a@db:22 via a@two:22 via j@one:2",
		"User a\nProxyJump gate":                                                 "circle",
		"Host db\rHostName\u00a0real\rUser a":                                    "a@real:22",
		"\xff\xfeU\x00s\x00e\x00r\x00 \x00a\x00":                                 "a@db:22",
		"Include config":                                                         "circle",
		"Port x":                                                                 "the port x",
	} {
		home := t.TempDir()
		write(t, home+"/.ssh/config", text)
		write(t, home+"/.ssh/conf.d/a", "Host db\nHostName included\nUser a")
		h := open(t, Settings{Host: "db", Local: config.Env{"HOME": home}})
		if h.unusable != nil {
			says(t, h.unusable, want)
		} else if h.Name() != want {
			t.Errorf("%q gave %s, want %s", text, h.Name(), want)
		}
	}
}
